"""`train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from lookdown import progress
from lookdown.api.inspecting import load_data
from lookdown.defences.patch_detector import DEFAULT_STEPS, PatchDetectorJob
from lookdown.detectors.card import CARD, DetectorCard
from lookdown.detectors.hardware import choose_device
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.models.trunk import SCRATCH
from lookdown.detectors.training_job import TrainingJob
from lookdown.errors import LookdownError
from lookdown.options import DataOptions, ModelName
from lookdown.patches.patch import Patch, stored_recipe
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.runs.atomic import refuse_to_overwrite
from lookdown.runs.folder import exclusive
from lookdown.scenes.opening import check_images
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.splits import train_and_validation
from lookdown.validation import checked


def train(
    data: str | Path,
    *,
    out: str | Path,
    model: ModelName = "dense",
    start: str | Path | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    crop: int | None = None,
    width: float = 1.0,
    imgsz: int | None = None,
    patches: Sequence[str | Path] = (),
    patch_size: str | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    **options: Unpack[DataOptions],
) -> Json:
    """Train or fine-tune a detector into the folder `out`, and return its card. The same call resumes.

    With `patches`, it is a detector of those patches. `patch_size` is for pictures made elsewhere.
    `width` multiplies the channels of `yolt`, and `imgsz` is the side that `faster-rcnn` resizes a chip to.
    """
    budget = {"steps": steps, "epochs": epochs, "batch": batch, "rate": rate, "crop_px": crop}
    library = [
        Patch.load(file, size=None if stored_recipe(file) else patch_size) for file in _pictures(patches)
    ]
    if library and model == "dense":
        # A patch is a simple thing, and needs neither a pretrained trunk nor long training.
        start = start or SCRATCH
        if not steps and not epochs:
            budget["steps"] = DEFAULT_STEPS
    training = checked(
        Training, model=model, start=start and str(start), seed=seed, width=width, input_px=imgsz, **budget
    )
    folder = Path(out)
    chosen_device = choose_device(device)
    dataset = load_data(data, **options)
    train_scenes, validation_scenes = train_and_validation(dataset)
    parts = training, dataset, train_scenes, validation_scenes
    job = PatchDetectorJob(*parts, library, _views(library)) if library else TrainingJob(*parts)
    check_images(train_scenes + validation_scenes)
    with exclusive(folder / ".lock", folder):
        if (folder / CARD).exists() and not overwrite:
            card = DetectorCard.read(folder)
            if card.training.key == job.key:
                progress.say(f"{folder} already holds this detector.")
                return card.as_json()
            refuse_to_overwrite(folder)
        progress.say(f"Training {model} on {len(train_scenes)} images for {job.recipe.steps} steps.")
        job.run(folder, chosen_device)
    return DetectorCard.read(folder).as_json()


def _pictures(places: Sequence[str | Path]) -> list[Path]:
    files = []
    for place in map(Path, places):
        held = sorted(file for file in place.glob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES)
        if place.is_dir() and not held:
            raise LookdownError(f"--patches {place} holds no pictures.")
        files += held or [place]
    return files


def _views(library: Sequence[Patch]) -> list[Conditions | None]:
    """Patches that were made as prints are learned as prints too."""
    printed = any(patch.recipe.get("attack", {}).get("conditions") for patch in library)
    return [None, Conditions()] if printed else [None]
