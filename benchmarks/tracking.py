"""`detect --track`, beside decoding the video and running the same inference with nothing around it."""

import time

import av
import numpy as np
import torch

import lookdown as library
from acceptance.harness import DATA, lookdown, medians_in_turn
from acceptance.ladder import DETECTORS, YOLO

VIDEO = DATA / "formats" / "video" / "car-detection.mp4"
ROUNDS = 3


def _bare(opened, video, batch):
    """Decodes the video to RGB, and runs the detector on batches of the size that `detect` uses."""
    converter = av.video.reformatter.VideoReformatter()
    with av.open(str(video)) as container, torch.no_grad():
        container.streams.video[0].codec_context.thread_type = "AUTO"
        waiting = []
        for frame in container.decode(video=0):
            waiting.append(converter.reformat(frame, format="rgb24").to_ndarray())
            if len(waiting) == batch:
                opened.model.predict(torch.from_numpy(np.stack(waiting)).permute(0, 3, 1, 2) / 255)
                waiting = []


def compare(ledger, what, opened, folder):
    """Time both, on the clock and on the processor."""
    processor_s = {}

    def timed(name, work):
        def run():
            started = time.process_time()
            work()
            processor_s.setdefault(name, []).append(time.process_time() - started)

        return run

    works = {
        "bare": lambda: _bare(opened, VIDEO, 1),
        "tracked": lambda: library.detect(opened, VIDEO, track=True, out=folder, overwrite=True, batch=1),
    }
    seconds = medians_in_turn({name: timed(name, work) for name, work in works.items()}, ROUNDS)
    ledger.check(f"{what}: time over decoding and inference", seconds["tracked"] / seconds["bare"], "<=", 1.2)
    ledger.note("seconds", {name: round(each, 2) for name, each in seconds.items()})
    ledger.note("on the processor", {name: round(min(each), 2) for name, each in processor_s.items()})


def repeated(path, times):
    """The video so many times over, without encoding it again."""
    with av.open(str(path), "w") as whole:
        for turn in range(times):
            with av.open(str(VIDEO)) as part:
                own = part.streams.video[0]
                if not turn:
                    stream = whole.add_stream_from_template(own)
                for packet in part.demux(own):
                    if packet.size:
                        packet.pts += turn * own.duration
                        packet.dts += turn * own.duration
                        packet.stream = stream
                        whole.mux(packet)
    return path


def memory(ledger, folder, *detector):
    """Through the command line, which holds no rows."""
    videos = [repeated(folder / f"{times}-times.mp4", times) for times in (1, 10)]
    peaks_gb = [lookdown("detect", *detector, video, "--track", "--out", folder).peak_gb for video in videos]
    ledger.check("peak memory with ten times the footage", peaks_gb[1] / peaks_gb[0], "<=", 1.05)
    ledger.note("GB", [round(peak, 3) for peak in peaks_gb])


def measure(ledger, folder):
    # The cars are ten times the size of those that it was trained on, so it finds them only at a small size.
    for imgsz in (64, 640):
        compare(ledger, f"YOLO at {imgsz} px", library.load_detector(YOLO, imgsz=imgsz), folder)
    compare(ledger, "dense", library.load_detector(DETECTORS["dense"]), folder)
    memory(ledger, folder, YOLO, "--imgsz", 64)
