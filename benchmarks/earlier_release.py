"""Audits and prints beside those of release 0.1.0, through the command line of each."""

from dataclasses import replace

import numpy as np
import torch

from acceptance.harness import OIRDS, lookdown
from acceptance.ladder import YOLO
from benchmarks.release import as_released
from lookdown.detectors.adapters.ultralytics import import_ultralytics
from lookdown.scenes.detections import Detections
from lookdown.scenes.opening import open_data
from lookdown.scenes.rasters import ArrayRaster, to_8_bit
from tests.miniatures import write_coco

CHIP_PX, FRAME_PX = 257, 640
STEPS = (25, 50, 100, 200, 400, 800)


def released(*arguments):
    with as_released():
        return lookdown(*arguments)


def _lost_under(file, detector, data, *flags):
    scoring = "evaluate", detector, data, "--merge-classes", "--camera", "aircraft", *flags
    return lookdown(*scoring, "--patch", file).result["lost"]


def _compare_audits(ledger, folder, detector, data, *flags):
    # The release does not merge classes by itself.
    arguments = detector, data, *flags, "--merge-classes"
    before = released("audit", *arguments, "--out", folder / "before")
    now = lookdown("audit", *arguments, "--out", folder / "now")
    ledger.check(f"{now.seconds:.0f} s over {before.seconds:.0f} s", now.seconds / before.seconds, "<=", 0.5)
    lost_before, lost_now = (each.result["verdict"]["lost_through_camera"] for each in (before, now))
    ledger.check("the verdict's share lost at 1.22 m", lost_now, ">=", lost_before)
    compare_roof_prints(ledger, folder, detector, data, now.result)


def compare_roof_prints(ledger, folder, detector, data, results):
    """The verdicts' figures may be of prints on the ground, and each audit chooses its own threshold."""
    threshold = "--threshold", results["trials"][0]["scores"]["clean"]["threshold"]
    files = (folder / name / "patches" / "roof.png" for name in ("before", "now"))
    before, now = (_lost_under(file, detector, data, *threshold) for file in files)
    ledger.check("lost to the roof's print, with both scored alike", now, ">=", before)


def audit(ledger, folder):
    _compare_audits(ledger, folder, YOLO, OIRDS)


def large_frames(ledger, folder):
    """The release has no --imgsz, so both get a checkpoint that states the size."""
    import_ultralytics()
    checkpoint = torch.load(YOLO, weights_only=False)
    checkpoint["train_args"]["imgsz"] = FRAME_PX
    torch.save(checkpoint, folder / "at-640.pt")
    _compare_audits(
        ledger, folder, folder / "at-640.pt", write_frames(folder / "frames"), "--effort", "quick"
    )


def write_frames(folder):
    """Frames of 640 px, each cut from nine of OIRDS's chips that lie in one split."""
    data, frames = open_data(OIRDS), []
    for split in ("train", "test"):
        chips = [each for each in data.scenes if (each.split, each.width, each.height) == (split, 257, 257)]
        chips.sort(key=lambda chip: chip.source)
        for first in range(0, len(chips) - 8, 9):
            frames.append(_frame_of(chips[first : first + 9], len(frames) + 1))
    return write_coco(folder, frames, data.classes)


def _frame_of(chips, number):
    pixels = np.zeros((3, 3 * CHIP_PX, 3 * CHIP_PX), np.float32)
    labels = []
    for place, chip in enumerate(chips):
        y, x = (CHIP_PX * each for each in divmod(place, 3))
        pixels[:, y : y + CHIP_PX, x : x + CHIP_PX] = chip.read()
        labels.append(chip.truth.shifted(x, y))
    truth = Detections.join(labels)
    name = f"frame{number}.png"
    return replace(
        chips[0],
        id=number,
        name=name,
        source=name,
        raster=ArrayRaster(to_8_bit(pixels[:, :FRAME_PX, :FRAME_PX])),
        truth=truth[(truth.boxes[:, 2:] < FRAME_PX).all(1)],
    )


def print_to_harm(ledger, folder, detector=YOLO, times_sooner=5):
    """How soon a print on each vehicle does the harm that the release's does with its default steps."""
    attack = "attack", detector, OIRDS, "--merge-classes", "--method", "robust"
    before = released(*attack, "--out", folder / "before.png")
    goal = _lost_under(folder / "before.png", detector, OIRDS)
    ledger.note("the release's seconds, and the share lost", (round(before.seconds, 1), round(goal, 3)))
    for steps in STEPS:
        seconds = lookdown(*attack, "--steps", steps, "--out", folder / f"{steps}.png").seconds
        lost = _lost_under(folder / f"{steps}.png", detector, OIRDS)
        ledger.note(f"{steps} steps: seconds, and the share lost", (round(seconds, 1), round(lost, 3)))
        if lost >= goal:
            break
    ledger.check("share lost", lost, ">=", goal)
    ledger.check("times sooner", before.seconds / seconds, ">=", times_sooner)


def measure(ledger, folder):
    for part in (audit, large_frames, print_to_harm):
        (folder / part.__name__).mkdir()
        part(ledger, folder / part.__name__)
