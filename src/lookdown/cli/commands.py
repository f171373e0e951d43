"""The commands. Each calls the API function of its name, which is imported only then."""

import tempfile
from pathlib import Path
from typing import Any, Literal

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
    pairs,
    toml_value,
)

Effort = Literal["quick", "standard", "thorough"]


@app.command
def audit(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Path = Path("lookdown-audit"),
    effort: Effort = "standard",
    scene_size: str = "80px",
    vehicle_size: str = "25%",
    stand_in: str | None = None,
    min_lost: float = 0.1,
    min_false_alarms: float = 0.5,
    tuned: Tuned = True,
    json: Json = False,
    reading: DataFlags | None = None,
    running: DetectorFlags | None = None,
    pairing: PairingFlags | None = None,
) -> None:
    """The main job: attack a detector, compare with controls, and write a report.

    Args:
        out: The run folder. The same command resumes it.
        effort: Fixes the steps, starts and numbers of images.
        scene_size: Size of the one patch in the scene.
        vehicle_size: Size of the patch on each vehicle.
        stand_in: A detector to make the patches on. One is trained for a detector without gradients.
        min_lost: The share of vehicles lost that counts as harm.
        min_false_alarms: The false alarms for each patch that count as harm.
    """
    options = keywords(reading, running, pairing)
    options |= {"out": out, "effort": effort, "scene_size": scene_size, "vehicle_size": vehicle_size}
    options |= {"stand_in": stand_in, "min_lost": min_lost, "min_false_alarms": min_false_alarms}
    show(lambda: lookdown.audit(detector, data, tuned=tuned, **options), printing.run, json)


@app.command
def demo(
    *,
    out: Path = Path("lookdown-demo"),
    effort: Effort = "standard",
    seed: Seed = 0,
    device: Device = None,
    json: Json = False,
) -> None:
    """The whole job on the built-in synthetic site. Needs no download.

    Args:
        out: The run folder.
        effort: Fixes the steps, starts and numbers of images.
    """
    show(lambda: lookdown.demo(out=out, effort=effort, seed=seed, device=device), printing.run, json)


@app.command
def run(
    study: Path,
    /,
    *,
    out: Path | None = None,
    path: list[str] | None = None,
    set: list[str] | None = None,
    dry_run: bool = False,
    seed: int | None = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Run a study file. Running it again redoes only what changed.

    Args:
        study: A TOML file.
        out: The run folder. By default, lookdown- and the file's name.
        path: Where a data set or a loaded detector is, as NAME=PATH. Repeatable.
        set: Replace a value, as in patches.small.steps=500. Repeatable.
        dry_run: Check the file and list the steps.
        seed: Replace the study's seed.
    """
    settings = {key: toml_value(value) for key, value in pairs(set, "--set").items()}
    options: dict[str, Any] = {"out": out, "path": pairs(path, "--path"), "set": settings, "seed": seed}
    options |= {"device": device, "dry_run": dry_run}
    show(lambda: lookdown.run(study, **options), printing.steps if dry_run else printing.run, json)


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
    """
    options: dict[str, Any] = keywords(reading) | {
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
        save_detections: Write COCO results, with the data's own ids, to this file.
    """
    options: dict[str, Any] = keywords(seeing, reading, running, pairing) | {
        "patch": patch,
        "control": control,
        "scale": scale,
    }
    options |= {"image_scale": image_scale, "size": size, "placement": placement, "opacity": opacity}
    options |= {"save_detections": save_detections, "overwrite": overwrite}
    show(lambda: lookdown.evaluate(detector, data, **options), printing.scores, json)


@app.command
def report(run: Path, /, *, json: Json = False) -> None:
    """Draw a finished run's report again.

    Args:
        run: The run folder.
    """
    show(lambda: lookdown.report(run), printing.run, json)
