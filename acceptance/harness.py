"""Running the real command line, and setting each measurement beside its target."""

import json
import operator
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("LOOKDOWN_DATA", ROOT.parent / "shared" / "data"))
OIRDS = DATA / "oirds"
LOOKDOWN = [sys.executable, "-m", "lookdown"]
_RELATIONS = {">=": operator.ge, "<=": operator.le}


class Finished(NamedTuple):
    result: Any
    seconds: float
    peak_gb: float


def python(*arguments):
    """Runs a command that prints JSON."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, cwd=ROOT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise SystemExit(f"Failed: {arguments}")
        output.seek(0)
        return Finished(json.load(output), seconds, usage.ru_maxrss * 1024 / 1e9)


def lookdown(*arguments):
    return python("-m", "lookdown", *arguments, "--json")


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
