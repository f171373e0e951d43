"""Attack steps and short commands, beside the same in release 0.1.0. The two take turns."""

import statistics
from functools import partial

from acceptance.harness import MERGED, OIRDS, lookdown
from acceptance.ladder import DETECTORS, YOLO
from benchmarks.faster_rcnn import WORKLOADS, published_model, workload
from benchmarks.release import as_released
from benchmarks.steps import timed_attack

ROUNDS = 2
WITHIN_NOISE = 1.05


def _compare(ledger, what, seconds_of):
    before, now = [], []
    for _ in range(ROUNDS):
        with as_released():
            before.append(seconds_of())
        now.append(seconds_of())
    then_s, now_s = statistics.median(before), statistics.median(now)
    ledger.check(f"{what}: {now_s:.3f} s over {then_s:.3f} s", now_s / then_s, "<=", WITHIN_NOISE)


def measure(ledger, folder):
    def step_s(detector, data, **settings):
        return timed_attack("cli", detector, data, folder / "p.png", **{"merge_classes": True} | settings)[0]

    weights, site = published_model(folder)
    chip, settings, _ = workload(weights, site, folder, *WORKLOADS["512 px chip"])
    dense = DETECTORS["dense"]
    timings = {
        "a Lee-Kolter step on Faster R-CNN": partial(step_s, weights, chip, **settings),
        "a Lee-Kolter step on YOLO11n, at batch 8": partial(step_s, YOLO, OIRDS, batch=8, steps=20),
        "a Lee-Kolter step on dense": partial(step_s, dense, OIRDS, steps=100),
        # An attack this short takes four windows a step, as the release does. A longer one packs more.
        "a robust step on dense": partial(step_s, dense, OIRDS, method="robust", steps=19),
        "evaluate": lambda: lookdown("evaluate", dense, *MERGED).seconds,
        "inspect": lambda: lookdown("inspect", OIRDS).seconds,
    }
    for what, seconds_of in timings.items():
        _compare(ledger, what, seconds_of)
