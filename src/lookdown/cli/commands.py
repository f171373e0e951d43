"""The commands for single steps. Each calls the API function of its name, which is imported only then."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import lookdown
from lookdown.cli import printing
from lookdown.cli.app import app, show
from lookdown.cli.flags import (
    AttackFlags,
    CameraFlags,
    Classes,
    DataArgument,
    DataFlags,
    DetectorArgument,
    DetectorFlags,
    Device,
    Json,
    MergeClasses,
    Overwrite,
    PairingFlags,
    Seed,
    Tuned,
    keywords,
    names,
)


@app.command
def inspect(
    data: DataArgument,
    /,
    *,
    sheet: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    reading: DataFlags | None = None,
) -> None:
    """Show what the reader saw: counts, sizes, splits, and anything skipped.

    Args:
        sheet: A PNG or JPEG for the contact sheet. By default a temporary file, and none with --json.
    """
    if sheet is None and not json:
        sheet = Path(tempfile.mkdtemp(prefix="lookdown-")) / "contact-sheet.jpg"
    options = keywords(reading)
    show(lambda: lookdown.inspect(data, sheet=sheet, overwrite=overwrite, **options), printing.data, json)


@app.command
def train(
    data: DataArgument,
    /,
    *,
    out: Path,
    model: Literal["dense", "faster-rcnn-lite", "faster-rcnn", "yolt"] = "dense",
    start: str | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    crop: int | None = None,
    patches: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    patch_size: str | None = None,
    seed: Seed = 0,
    device: Device = None,
    overwrite: Overwrite = False,
    json: Json = False,
    reading: DataFlags | None = None,
) -> None:
    """Train or fine-tune a detector. The same command resumes.

    Args:
        out: The detector's folder.
        model: The architecture.
        start: coco, timm:NAME, scratch, a weights file or a detector's folder.
        steps: Batches to train on.
        epochs: Instead of steps, passes over the area of the training images.
        batch: Images in each pass through the detector.
        rate: The peak learning rate.
        crop: The side of a training crop, in pixels.
        patches: Train a patch detector on these patches, or folders of them.
        patch_size: The size of those that were made elsewhere.
    """
    options: dict[str, Any] = keywords(reading) | {
        "patches": patches or (),
        "patch_size": patch_size,
        "model": model,
        "start": start,
        "seed": seed,
        "device": device,
    }
    options |= {"steps": steps, "epochs": epochs, "batch": batch, "rate": rate, "crop": crop}
    show(
        lambda: lookdown.train(data, out=out, overwrite=overwrite, **options),
        lambda card: printing.detector(card, out),
        json,
    )


@app.command
def detect(
    detector: DetectorArgument,
    file: Path,
    /,
    *more: Path,
    classes: Classes = None,
    merge_classes: MergeClasses = False,
    json: Json = False,
    running: DetectorFlags | None = None,
) -> None:
    """Run a detector on images of any size.

    Args:
        file: An image, or a folder of them.
        more: Further images or folders.
    """
    options: dict[str, Any] = keywords(running) | {"classes": names(classes), "merge_classes": merge_classes}
    show(lambda: lookdown.detect(detector, file, *more, **options), printing.detections, json)


@app.command
def attack(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Path,
    method: Literal["lee-kolter", "camolo", "stealthy", "robust"] = "lee-kolter",
    patch_detector: list[str] | None = None,
    tuned: Tuned = True,
    overwrite: Overwrite = False,
    json: Json = False,
    settings: AttackFlags | None = None,
    seeing: CameraFlags | None = None,
    reading: DataFlags | None = None,
    running: DetectorFlags | None = None,
    pairing: PairingFlags | None = None,
) -> None:
    """Make one patch on the training scenes. The same command resumes.

    Args:
        out: The patch's PNG file.
        method: lee-kolter puts one patch in the scene; camolo puts one on every vehicle; stealthy also
            evades patch detectors; robust works through simulated print, light and camera.
        patch_detector: For stealthy, a DETECTOR of patches. Repeatable. Without any, one is trained first.
    """
    options: dict[str, Any] = keywords(settings, seeing, reading, running, pairing) | {
        "patch_detector": patch_detector,
        "tuned": tuned,
        "overwrite": overwrite,
    }
    show(
        lambda: {
            "file": str(out),
            **lookdown.attack(detector, data, out=out, method=method, **options).recipe,
        },
        printing.patch,
        json,
    )


@app.command
def evaluate(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    patch: Path | None = None,
    control: str | None = None,
    scale: float = 1.0,
    image_scale: float = 1.0,
    size: str | None = None,
    placement: Literal["scene", "vehicle", "ground"] | None = None,
    opacity: float | None = None,
    patch_detector: str | None = None,
    save_detections: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    seeing: CameraFlags | None = None,
    reading: DataFlags | None = None,
    running: DetectorFlags | None = None,
    pairing: PairingFlags | None = None,
) -> None:
    """Score a detector on the test scenes, clean or under a patch: pasted, or printed and seen by a camera.

    Args:
        patch: A patch's file.
        control: Put random, grey, a colour, tarp, ground or decoy in the patch's place.
        scale: Resize the patch by this factor.
        image_scale: Resize the images by this factor.
        size: Override the patch's size. A picture made elsewhere needs one.
        placement: Override the patch's placement.
        opacity: Override the patch's opacity.
        patch_detector: Also score this DETECTOR at finding the patch.
        save_detections: Write COCO results, with the data's own ids, to this file.
    """
    options: dict[str, Any] = keywords(seeing, reading, running, pairing) | {
        "patch": patch,
        "control": control,
        "scale": scale,
    }
    options |= {"image_scale": image_scale, "size": size, "placement": placement, "opacity": opacity}
    options |= {"patch_detector": patch_detector, "save_detections": save_detections, "overwrite": overwrite}
    show(lambda: lookdown.evaluate(detector, data, **options), printing.scores, json)
