"""What the parts of the check share: its table, and a clock that waits for the GPU."""

import time
from pathlib import Path
from typing import NamedTuple

import torch

_HEADER = "| Measurement | Result | Unit |\n|---|---|---|\n"
_REHEARSAL = "This is a rehearsal. Its times say nothing about a GPU.\n\n"


class Check(NamedTuple):
    """One run of the check. A rehearsal takes the same path, at miniature sizes."""

    folder: Path
    rehearsal: bool

    @property
    def table(self):
        """The Markdown file that holds the results."""
        return self.folder / "table.md"

    def row(self, measurement, result, unit=""):
        """Add a row at once, so that it outlives a crash."""
        if not self.table.exists():
            self.table.write_text(_REHEARSAL + _HEADER if self.rehearsal else _HEADER)
        shown = f"{result:.2f}" if isinstance(result, float) else result
        with self.table.open("a") as file:
            file.write(f"| {measurement} | {shown} | {unit} |\n")


def milliseconds_each(work, calls, warm_up):
    """The mean time of `work(number)`. A GPU runs behind the CPU, so single calls cannot be timed."""
    for number in range(warm_up):
        work(number)
    torch.cuda.synchronize()
    started = time.perf_counter()
    for number in range(warm_up, warm_up + calls):
        work(number)
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - started) / calls
