"""Runs the parts of the check, and writes their table.

Each part has a process and a time limit of its own. So a crash loses only that part's last rows, and the
whole check ends within 8 minutes.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import torch

from acceptance.harness import ROOT
from benchmarks.gpu.check import Check

LIMITS_S = {"device_tests": 150, "audit": 170, "steps": 140}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run a miniature on a simulated GPU")
    parser.add_argument("--out", type=Path, help="a new folder; by default, one in runs/benchmarks")
    parser.add_argument("--part", choices=LIMITS_S, help="run only this part, with no time limit")
    asked = parser.parse_args()
    if not asked.rehearse and not torch.cuda.is_available():
        sys.exit("PyTorch sees no CUDA GPU here. `make gpu-check REHEARSE=1` rehearses the check on a CPU.")
    check = Check(asked.out.resolve() if asked.out else _new_folder(), asked.rehearse)
    check.folder.mkdir(parents=True, exist_ok=True)
    if asked.part:
        _run_here(check, asked.part)
        return
    machine = "A GPU simulated on the CPU" if asked.rehearse else torch.cuda.get_device_name()
    check.row("Device", machine)
    check.row("PyTorch", torch.__version__)
    finished = [_run_apart(check, part) for part in LIMITS_S]
    print(f"\n{check.table.read_text()}\nThe table is in {check.table}.")
    sys.exit(0 if all(finished) else 1)


def _new_folder():
    runs = ROOT / "runs" / "benchmarks"
    runs.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="gpu-check-", dir=runs))


def _run_here(check, part):
    from tests.devices.simulated import simulated_gpu

    measure = import_module(f"benchmarks.gpu.{part}").measure
    with simulated_gpu() if check.rehearsal else nullcontext():
        measure(check)


def _run_apart(check, part):
    """Whether the part ran to its end. A rehearsal may be on a slow machine, and has no time limit."""
    command = [sys.executable, "-m", "benchmarks.gpu", "--part", part, "--out", check.folder]
    if check.rehearsal:
        command.append("--rehearse")
    try:
        subprocess.run(command, cwd=ROOT, check=True, timeout=None if check.rehearsal else LIMITS_S[part])
    except subprocess.CalledProcessError:
        check.row(f"The part `{part}`", "FAILED")
        return False
    except subprocess.TimeoutExpired as late:
        check.row(f"The part `{part}`", f"STOPPED after {late.timeout:.0f} s")
        return False
    return True


if __name__ == "__main__":
    main()
