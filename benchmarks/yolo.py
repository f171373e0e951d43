"""A Lee-Kolter step on YOLOv8n at batch 8, beside the faster of ART's two patch attacks."""

from acceptance.harness import yolo_on_oirds
from benchmarks.steps import WAYS, timed_attack
from benchmarks.with_art import timed_art


def measure(ledger, folder):
    for batch, side_px in ((8, 80), (32, 128)):
        theirs = {
            name: timed_art(name, *yolo_on_oirds(), side_px, 80 // batch + 4, batch)[0]
            for name in ("RobustDPatch", "AdversarialPatchPyTorch")
        }
        ledger.note(f"batch {batch}, {side_px} px: ART, s", {name: round(s, 4) for name, s in theirs.items()})
        # Long enough that most steps find their clean predictions cached, as the second of ART's does.
        how = {"size": f"{side_px}px", "steps": 3200 // batch, "batch": batch, "threshold": 0.25}
        for way, door in WAYS.items():
            ours, _ = timed_attack(way, *yolo_on_oirds(), folder / "p.png", **how)
            ledger.check(
                f"batch {batch}, {door}: {ours:.4f} s; times ART", min(theirs.values()) / ours, ">=", 3
            )
