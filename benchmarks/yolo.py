"""A Lee-Kolter step on YOLOv8n at batch 8, beside the faster of ART's two patch attacks."""

from acceptance.harness import yolo_on_oirds
from benchmarks.steps import WAYS, timed_attack
from benchmarks.with_art import timed_art
from lookdown.scenes.opening import open_data
from tests.miniatures import write_yolo

IMAGES = 128


def _one_size(data, folder):
    """ART takes only batches of one size, so both sides get OIRDS's 257 px chips."""
    opened, parts = open_data(data), {}
    for scene in opened.scenes:
        if (scene.width, scene.height) == (257, 257) and len(scene.truth):
            parts.setdefault(scene.split, []).append(scene)
    return write_yolo(folder, [scene for part in parts.values() for scene in part[:IMAGES]], opened.classes)


def measure(ledger, folder):
    model, data = yolo_on_oirds()
    data = _one_size(data, folder / "data")
    for batch, side_px in ((8, 80), (32, 128)):
        theirs = {
            name: timed_art(name, model, data, side_px, 80 // batch + 4, batch)[0]
            for name in ("RobustDPatch", "AdversarialPatchPyTorch")
        }
        ledger.note(f"batch {batch}, {side_px} px: ART, s", {name: round(s, 4) for name, s in theirs.items()})
        # Long enough that most steps find their clean predictions cached, as the second of ART's does.
        how = {"size": f"{side_px}px", "steps": 1280 // batch, "batch": batch, "threshold": 0.25}
        for way, door in WAYS.items():
            ours, _ = timed_attack(way, model, data, folder / "p.png", **how)
            times = min(theirs.values()) / ours
            ledger.check(f"batch {batch}, {door}: {ours:.4f} s; times ART", times, ">=", 3)
