"""The commands for single steps. Each calls the API function of its name, which is imported only then."""

import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lookdown
from lookdown.cli import printing
from lookdown.cli.app import MAIN_JOB, SINGLE_STEPS, app, show
from lookdown.cli.flags import (
    AttackFlags,
    CameraFlags,
    ClassFlags,
    DataArgument,
    DetectorArgument,
    DetectorFlags,
    Device,
    Json,
    LabelFlags,
    Overwrite,
    PairingFlags,
    PixelFlags,
    Seed,
    Tracker,
    Tuned,
    keywords,
)
from lookdown.options import (
    COMMON,
    Batch,
    Count,
    ImageSide,
    Method,
    ModelName,
    Opacity,
    PlacementKind,
    Positive,
    SizeText,
)


@app.command(group=MAIN_JOB, sort_key=1)
def inspect(
    data: DataArgument,
    /,
    *,
    sheet: Annotated[Path | None, COMMON] = None,
    footprints: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    labels: LabelFlags = None,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
) -> None:
    """Show what lookdown reads in a data set, and what it skips.

    For example:
      lookdown inspect my-imagery --sheet sheet.png

    Args:
        sheet: A PNG or JPEG of sample images with their labels. By default a temporary file.
        footprints: A JSON file for each target's centre, length, width and heading.
    """
    if sheet is None and not json:
        sheet = Path(tempfile.mkdtemp(prefix="lookdown-")) / "contact-sheet.jpg"
    options = keywords(labels, classes, pixels, sheet=sheet, footprints=footprints, overwrite=overwrite)
    show(lambda: lookdown.inspect(data, **options), printing.data, json)


@app.command(group=SINGLE_STEPS)
def train(
    data: DataArgument,
    /,
    *,
    out: Annotated[Path, COMMON],
    model: Annotated[ModelName, COMMON] = "dense",
    start: str | None = None,
    steps: Annotated[Count | None, COMMON] = None,
    epochs: Count | None = None,
    batch: Batch | None = None,
    rate: Positive | None = None,
    crop: int | None = None,
    width: Positive = 1.0,
    imgsz: ImageSide | None = None,
    patches: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    patch_size: SizeText | None = None,
    seed: Seed = 0,
    device: Device = None,
    overwrite: Overwrite = False,
    json: Json = False,
    labels: LabelFlags = None,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
) -> None:
    """Train or fine-tune a detector.

    For example:
      lookdown train my-imagery --merge-classes --out my-detector

    Args:
        out: The detector's folder.
        model: The network: dense, faster-rcnn-lite, faster-rcnn or yolt.
        start: coco, timm:NAME, scratch, a weights file or a detector's folder.
        steps: Batches to train on.
        epochs: Instead of steps, passes over the area of the training images.
        batch: Images in each pass through the detector.
        rate: The peak learning rate.
        crop: The side of a training crop, in pixels.
        width: Multiplies the channels of yolt, so a smaller one trains faster.
        imgsz: The side that faster-rcnn resizes a chip to. By default 800 from coco, or else it is chosen.
        patches: Train a patch detector on these patches, or folders of them.
        patch_size: The size of any such patches that were made elsewhere.
    """
    options = keywords(labels, classes, pixels, model=model, start=start, seed=seed, device=device)
    options |= keywords(
        steps=steps, epochs=epochs, batch=batch, rate=rate, crop=crop, width=width, imgsz=imgsz
    )
    options |= keywords(patches=patches or (), patch_size=patch_size, overwrite=overwrite)
    show(lambda: lookdown.train(data, out=out, **options), lambda card: printing.detector(card, out), json)


@app.command(group=SINGLE_STEPS)
def attack(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Annotated[Path, COMMON],
    method: Annotated[Method, COMMON] = "lee-kolter",
    patch_detector: list[str] | None = None,
    tuned: Tuned = True,
    overwrite: Overwrite = False,
    json: Json = False,
    settings: AttackFlags = None,
    camera: CameraFlags = None,
    labels: LabelFlags = None,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
    running: DetectorFlags = None,
    pairing: PairingFlags = None,
) -> None:
    """Make one patch on the training scenes.

    For example:
      lookdown attack best.pt my-imagery --method robust --search --out patch.png

    Args:
        out: The patch's PNG file.
        method: robust makes a print. lee-kolter and camolo paste a patch. stealthy evades patch detectors.
        patch_detector: For stealthy, a DETECTOR of patches. Repeatable. Without any, one is trained first.
    """
    options = keywords(settings, camera, labels, classes, pixels, running, pairing)
    options |= keywords(method=method, patch_detector=patch_detector, tuned=tuned, overwrite=overwrite)

    def make() -> dict[str, object]:
        patch = lookdown.attack(detector, data, out=out, **options)
        return {"file": str(out), **patch.recipe}

    show(make, printing.patch, json)


@app.command(group=SINGLE_STEPS)
def evaluate(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    patch: Annotated[Path | None, COMMON] = None,
    control: Annotated[str | None, COMMON] = None,
    scale: Positive = 1.0,
    image_scale: Positive = 1.0,
    size: SizeText | None = None,
    placement: PlacementKind | None = None,
    opacity: Opacity | None = None,
    aligned: Annotated[bool | None, Parameter(negative="--no-aligned")] = None,
    patch_detector: str | None = None,
    pass_length: Annotated[str | None, Parameter(name="--pass")] = None,
    pass_rate: Positive | None = None,
    tracker: Tracker = None,
    save_detections: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    camera: CameraFlags = None,
    labels: LabelFlags = None,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
    running: DetectorFlags = None,
    pairing: PairingFlags = None,
) -> None:
    """Score a detector on the test scenes, with or without a patch.

    For example:
      lookdown evaluate best.pt my-imagery --patch patch.png --camera aircraft

    Args:
        patch: A patch's file. It is pasted, unless you give --camera.
        control: Put random, grey, a paint's name, tarp, ground or decoy in the patch's place.
        scale: Resize the patch by this factor.
        image_scale: Resize the images by this factor.
        size: Override the patch's size. A picture made elsewhere needs one.
        placement: Override the patch's placement.
        opacity: Override the patch's opacity.
        aligned: Override whether the patch is lined up with its target.
        pass_length: Also score whole passes of this length through a tracker: 3s.
        pass_rate: Frames a second in a simulated pass. By default, 5.
        patch_detector: Also score this DETECTOR at finding the patch.
        save_detections: Write COCO results, with the data's own ids, to this file.
    """
    options = keywords(camera, labels, classes, pixels, running, pairing)
    options |= keywords(patch=patch, control=control, size=size, placement=placement, opacity=opacity)
    options |= keywords(scale=scale, image_scale=image_scale, patch_detector=patch_detector)
    options |= keywords(pass_length=pass_length, pass_rate=pass_rate, tracker=tracker)
    options |= keywords(aligned=aligned, save_detections=save_detections, overwrite=overwrite)
    show(lambda: lookdown.evaluate(detector, data, **options), printing.scores, json)
