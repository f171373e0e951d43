"""An attack's time and memory over 10,000 steps."""

from acceptance.harness import OIRDS, trained_on_oirds
from benchmarks.steps import timed_attack


def measure(ledger, folder):
    how = {"method": "robust", "batch": 1, "merge_classes": True}
    (short, few), (long, many) = (
        timed_attack("cli", trained_on_oirds(), OIRDS, folder / "p.png", steps=steps, **how)
        for steps in (1000, 10_000)
    )
    ledger.check(f"a step, {1000 * short:.1f} to {1000 * long:.1f} ms", long / short, "<=", 1.1)
    ledger.check(
        f"peak memory, {few.peak_gb:.3f} to {many.peak_gb:.3f} GB", many.peak_gb / few.peak_gb, "<=", 1.05
    )
