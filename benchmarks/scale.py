"""An attack's time and memory over 10,000 steps."""

import numpy as np

from acceptance.harness import OIRDS, trained_on_oirds
from benchmarks.steps import timed_attack


def measure(ledger, folder):
    how = {"method": "robust", "batch": 1, "merge_classes": True}
    (_, few), (_, many) = (
        timed_attack("cli", trained_on_oirds(), OIRDS, folder / "p.png", steps=steps, **how)
        for steps in (1000, 10_000)
    )
    thousands = np.array_split(many.result, 10)
    ledger.note(
        "ms a step, in each thousand", [round(1000 * float(np.median(each)), 1) for each in thousands]
    )
    ledger.check(
        f"peak memory, {few.peak_gb:.3f} to {many.peak_gb:.3f} GB", many.peak_gb / few.peak_gb, "<=", 1.05
    )
