"""Running the real command line, and setting each measurement beside its target."""

import json
import operator
import os
import subprocess
import sys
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


def dense_on_oirds():
    """Trained once, for every part that is not about training."""
    folder = ROOT / "runs" / "acceptance" / "dense-on-oirds"
    lookdown("train", *MERGED, "--out", folder)
    return folder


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
