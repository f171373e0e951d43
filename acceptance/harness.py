"""Running the real command line, and setting each measurement beside its target."""

import json
import operator
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("LOOKDOWN_DATA", ROOT.parent / "shared" / "data"))
OIRDS = DATA / "oirds"
MERGED = OIRDS, "--merge-classes"
LOOKDOWN = [sys.executable, "-m", "lookdown"]
# A child starts with its parent's peak memory as its own, so it is started from a small go-between.
_MEASURED = (
    "import resource, subprocess, sys; code = subprocess.run(sys.argv[1:]).returncode; "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
)
_RELATIONS = {">": operator.gt, ">=": operator.ge, "<=": operator.le}


class Finished(NamedTuple):
    result: Any
    seconds: float
    peak_gb: float


def python(*arguments):
    """Runs a command that prints JSON."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, sys.executable, *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, cwd=ROOT, text=True, check=True).stdout
    printed, _, peak_kb = output.rstrip().rpartition("\n")
    return Finished(json.loads(printed), time.perf_counter() - started, int(peak_kb) * 1024 / 1e9)


def lookdown(*arguments):
    return python("-m", "lookdown", *arguments, "--json")


def trained_on_oirds(model="dense"):
    """Trained once, for every part that is not about training."""
    folder = ROOT / "runs" / "acceptance" / f"{model}-on-oirds"
    lookdown("train", *MERGED, "--model", model, "--out", folder)
    return folder


def yolo_on_oirds():
    """A YOLOv8n that Ultralytics trained, once, and OIRDS in its format."""
    folder = ROOT / "runs" / "acceptance" / "yolo-on-oirds"
    if not (folder / "finished").exists():
        training = [sys.executable, "-m", "acceptance.train_ultralytics", OIRDS, folder]
        subprocess.run(training, cwd=ROOT, check=True, stdout=sys.stderr)
        (folder / "finished").touch()
    return folder / "yolov8n/weights/best.pt", folder / "oirds-yolo"


def medians_in_turn(works, rounds=5, warm_up=1):
    """Seconds for each named function. They take turns, so that a busy moment falls on all."""
    seconds = {name: [] for name in works}
    for _ in range(warm_up + rounds):
        for name, work in works.items():
            started = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}


def with_interval(scores, name):
    low, high = scores["intervals"].get(name, (float("nan"),) * 2)
    return f"{scores[name]:.3f} ({low:.3f} to {high:.3f})"


class Ledger:
    def __init__(self):
        self.missed = 0

    def check(self, what, measured, relation, target):
        met = _RELATIONS[relation](measured, target)
        self.missed += not met
        print(
            f"{'met   ' if met else 'MISSED'} {what}: {measured:.4g} (target {relation} {target:g})",
            flush=True,
        )

    def note(self, what, measured):
        print(f"       {what}: {measured}", flush=True)


def run_parts(parts, under):
    """Those that the command line names, or all. Each works in a new folder in runs/`under`."""
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"No part {min(unknown)}. Choose from: {', '.join(parts)}")
    ledger, runs = Ledger(), ROOT / "runs" / under
    runs.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or parts:
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=runs))
        print(f"\n{name}, in {folder}", flush=True)
        parts[name](ledger, folder)
    sys.exit(1 if ledger.missed else 0)
