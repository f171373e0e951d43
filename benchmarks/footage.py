"""`field` on 1080p and 4K video, beside decoding it and running the same inference with nothing around it."""

import json
import shutil
import statistics
from collections import Counter
from functools import partial

import av
import cv2
import numpy as np
import torch

import lookdown as library
from acceptance.harness import lookdown, medians_in_turn, trained_on_oirds
from lookdown.patches.controls import noise
from lookdown.patches.placement import Placement
from lookdown.scenes.desert import Site
from tests.fieldwork import flights

PIXELS = noise(16, 16, 0)
DETECTOR_GSD_M = 0.15
ROUNDS = 3
VIDEOS = {"1080p": ((1920, 1080), 36), "4K": ((3840, 2160), 18)}
"""Each has a size and a count of frames. The time of a clip of one frame is taken off."""


def hover(path, size, count):
    """A drone at 200 ft that drifts over a print on a roof. The boxes go beside it."""
    site = Site(1000)
    car = next(vehicle for vehicle in site.vehicles if vehicle.class_name == "car")
    # Half the camera's width from twice the height, enlarged: the site is slow to draw.
    [(shot,)] = flights.descent(site, car, [(PIXELS, None)], [400 * flights.FOOT_M], (960, 540))
    zoom = size[0] / 960
    whole = cv2.resize(shot.pixels, size, interpolation=cv2.INTER_CUBIC)
    frames = (np.roll(whole, round(20 * np.sin(number / 10)), 1) for number in range(count))
    flights.write_video(path, frames, np.arange(count) / 30)
    enlarged = shot._replace(outline=shot.outline * zoom, vehicle=shot.vehicle * zoom)
    flights.write_boxes(path.with_suffix(".csv"), {path.name: [enlarged]})
    return path


def _options(video, gsd_m):
    """With a new run folder, since an old one would be resumed."""
    out = video.with_name("run")
    shutil.rmtree(out, ignore_errors=True)
    options = {"boxes": video.with_suffix(".csv"), "patch": video.with_name("patch.png"), "out": out}
    return options | ({"detector_gsd": gsd_m} if gsd_m else {})


def _through_api(opened, video, gsd_m):
    library.field(opened, video, **_options(video, gsd_m))


def _through_command(detector, videos, gsd_m):
    """The run, and the seconds that it recorded for each video. All take the first one's boxes."""
    options = _options(videos[0], gsd_m)
    header, *rows = options["boxes"].read_text().splitlines()
    options["boxes"] = videos[0].with_name("boxes.csv")
    lines = [row.replace(videos[0].name, video.name) for video in videos for row in rows]
    options["boxes"].write_text("\n".join([header, *lines]))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    run = lookdown("field", detector, *videos, *flags)
    steps = [(options["out"] / file["still"]).with_name("step.json") for file in run.result["files"]]
    return run, [json.loads(step.read_text())["seconds"] for step in steps]


def _bare(opened, video, gsd_m):
    """A function that decodes the video to RGB, and then runs batches like those that `field` ran."""
    predict = opened.model.predict
    batches = {}
    counts = Counter()

    def recording(images):
        batches[images.shape] = images
        counts[images.shape] += 1
        return predict(images)

    opened.model.predict = recording
    _through_api(opened, video, gsd_m)
    opened.model.predict = predict

    @torch.no_grad()
    def bare():
        converter = av.video.reformatter.VideoReformatter()
        with av.open(str(video)) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for frame in container.decode(video=0):
                converter.reformat(frame, format="rgb24").to_ndarray()
        for shape in counts.elements():
            predict(batches[shape])

    return bare


def _compare(ledger, what, detector, short, long, count, gsd_m):
    opened = library.load_detector(detector)
    works = {}
    for video in (short, long):
        works["bare", video] = _bare(opened, video, gsd_m)
        works["API", video] = partial(_through_api, opened, video, gsd_m)
    seconds = medians_in_turn(works, ROUNDS, warm_up=0)
    # One command takes all the rounds, since starting it takes longer than a clip, and varies more.
    clips = [short, *[long] * ROUNDS]
    copies = [shutil.copy(clip, clip.with_name(f"copy-{n}.mp4")) for n, clip in enumerate(clips)]
    run, (_, first, *rest) = _through_command(detector, [short, *copies], gsd_m)
    seconds["command line", short] = first
    seconds["command line", long] = statistics.median(rest)
    each = {way: (seconds[way, long] - seconds[way, short]) / (count - 1) for way, _ in seconds}
    for way in ("API", "command line"):
        ledger.check(f"{what}, {way}: time over decoding and inference", each[way] / each["bare"], "<=", 1.2)
    ledger.note("ms a frame", {way: round(1000 * each[way], 1) for way in each})
    once = {"API": seconds["API", short], "command line": run.seconds - first - sum(rest)}
    ledger.note("seconds to start, score one frame and report", {way: round(once[way], 2) for way in once})


def measure(ledger, folder):
    detector = trained_on_oirds()
    library.Patch(PIXELS, Placement(kind="vehicle", size="4ft")).save(folder / "patch.png")
    for name, (size, count) in VIDEOS.items():
        short, long = (hover(folder / f"{name}-{frames}.mp4", size, frames) for frames in (1, count))
        _compare(ledger, f"{name} as filmed", detector, short, long, count, None)
        _compare(ledger, f"{name} with --detector-gsd", detector, short, long, count, DETECTOR_GSD_M)
    _memory(ledger, detector, folder)


def _memory(ledger, detector, folder):
    videos = [hover(folder / f"{count}.mp4", (1920, 1080), count) for count in (15, 150)]
    peaks_gb = [_through_command(detector, [video], DETECTOR_GSD_M)[0].peak_gb for video in videos]
    ledger.check("peak memory with ten times the footage", peaks_gb[1] / peaks_gb[0], "<=", 1.05)
    ledger.note("GB", [round(peak, 3) for peak in peaks_gb])
