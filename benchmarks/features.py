"""Oriented detectors, passes, calibration and `--baseline`, each on a small input and on ten times as much.

Each is timed in a process of its own, once lookdown is imported, beside the work that it cannot avoid.
"""

import json
import shutil
import sys
import time
from contextlib import redirect_stdout

import av
import numpy as np

from acceptance.harness import DATA, OIRDS, python
from acceptance.ladder import MODELS, YOLO
from benchmarks.evaluation import repeated_oirds
from benchmarks.steps import WAYS
from lookdown.studies.effort import Effort
from tests.efforts import write_effort

PRINT = {"patch": DATA / "formats" / "patches", "size": "1.22m", "camera": "aircraft", "merge_classes": True}
FLAGS = {"pass_length": "pass"}
"""Keywords whose flag has another name."""
_SHORT_AUDIT = Effort(
    search_steps=48,
    scene_steps=20,
    sweep_images=10,
    patch_detector_steps=20,
    stand_ins=(),
    passes=0,
    ladder=(0.3,),
)


def _timed(way, command, arguments, keywords):
    """Seconds in all, and inside the detector."""
    import lookdown
    from lookdown.cli import main
    from lookdown.detectors.adapters.ultralytics import YoloDetector, import_ultralytics

    inside, predict, function = [], YoloDetector.predict, getattr(lookdown, command)

    def timed_predict(*given):
        started = time.perf_counter()
        found = predict(*given)
        inside.append(time.perf_counter() - started)
        return found

    import_ultralytics()
    YoloDetector.predict, started = timed_predict, time.perf_counter()
    if way == "api":
        function(*arguments, **keywords)
    else:
        flags = [f"--{FLAGS.get(name, name).replace('_', '-')}={value}" for name, value in keywords.items()]
        main([command, *arguments, *flags])
    return time.perf_counter() - started, sum(inside)


def _in_a_process(way, command, arguments, keywords):
    return python("-m", "benchmarks.features", json.dumps([way, command, arguments, keywords], default=str))


def _small_and_large(ledger, what, command, cases, floor_s=None):
    """`cases` gives each input's arguments and keywords. `floor_s` stands in for the detector's seconds."""
    peaks_gb = []
    for name, (arguments, keywords) in cases.items():
        for way, door in WAYS.items():
            run = _in_a_process(way, command, arguments, keywords)
            seconds, inside = run.result
            least = floor_s[name] if floor_s else inside
            ledger.note(
                f"{what}, {name}, {door}", f"{seconds:.1f} s, {seconds / least:.2f} times {least:.2f} s"
            )
        peaks_gb.append(run.peak_gb)
    _check_memory(ledger, what, *peaks_gb)


def _check_memory(ledger, what, small, large):
    ledger.check(f"{what}: peak memory, {small:.2f} to {large:.2f} GB", large / small, "<=", 1.15)


def _print_keywords():
    return PRINT | {"patch": min(PRINT["patch"].glob("*.jpg")), "group_by": r"scene\d+"}


def oriented(ledger, folder):
    detector = MODELS / "yolo11n-obb.pt"
    cases = {
        f"{count} images": ([detector, repeated_oirds(folder / str(count), count)], _print_keywords())
        for count in (100, 1000)
    }
    _small_and_large(ledger, "an oriented detector under a print", "evaluate", cases)


def passes(ledger, folder):
    data = repeated_oirds(folder / "chips", 8)
    cases = {length: ([YOLO, data], _print_keywords() | {"pass_length": length}) for length in ("1s", "10s")}
    _small_and_large(ledger, "whole passes", "evaluate", cases)


def calibration(ledger, folder):
    """Its floor is the time to decode the video."""
    from lookdown.fieldwork.printing.chart import chart_pixels
    from tests.fieldwork import chart_shots, flights

    camera = chart_shots.SimulatedCamera({"like": "drone-1080p", "blur_px": 0.8}, "office", stops=0.2)
    frames, _ = chart_shots.film(chart_pixels(), camera, 240, 12)
    cases, decoding_s = {}, {}
    for count in (60, 600):
        video = flights.write_video(folder / f"{count}.mp4", frames * (count // 12), np.arange(count) / 30)
        cases[f"{count} frames"] = ["chart", video], {"out": folder / "mine.toml", "overwrite": True}
        started = time.perf_counter()
        with av.open(str(video)) as container:
            for frame in container.decode(video=0):
                frame.to_ndarray(format="rgb24")
        decoding_s[f"{count} frames"] = time.perf_counter() - started
    _small_and_large(ledger, "calibration", "calibrate", cases, decoding_s)


def baseline(ledger, folder):
    """Each comparison is added to a copy of a finished audit, so that its own seconds show."""
    peaks_gb = []
    for count in (24, 238):
        work = folder / f"baseline-{count}"
        work.mkdir()
        effort = write_effort(work, _SHORT_AUDIT.model_copy(update={"test_images": count}))
        plain = work / "plain"
        audit_s, _ = _in_a_process("api", "audit", [YOLO, OIRDS], {"effort": effort, "out": plain}).result
        ledger.note(f"an audit on {count} test images", f"{audit_s:.1f} s")
        for kind, given in {"an earlier run": plain, "a detector": MODELS / "yolo11n-obb.pt"}.items():
            for way, door in WAYS.items():
                out = shutil.copytree(plain, work / f"{kind} by {way}")
                keywords = {"effort": effort, "out": out, "baseline": given}
                run = _in_a_process(way, "audit", [YOLO, OIRDS], keywords)
                added_s, _ = run.result
                share = added_s / audit_s
                ledger.note(f"{kind} as --baseline, {door}", f"{added_s:.1f} s, {share:.2f} of the audit's")
        peaks_gb.append(run.peak_gb)
    _check_memory(ledger, "--baseline", *peaks_gb)


def measure(ledger, folder):
    for part in (oriented, passes, calibration, baseline):
        part(ledger, folder)


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        seconds = _timed(*json.loads(sys.argv[1]))
    print(json.dumps(seconds))
