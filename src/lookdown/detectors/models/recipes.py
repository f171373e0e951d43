"""How each of our models is trained, unless the user chooses otherwise."""

import math
from collections.abc import Sequence

from lookdown.detectors.models.catalogue import CROP_OVER_TARGET, Architecture, Training
from lookdown.detectors.models.trunk import SCRATCH
from lookdown.detectors.training import Recipe
from lookdown.scenes.chipping import tile_windows
from lookdown.scenes.scene import Scene

_STEPS = {"dense": 1700, "faster-rcnn-lite": 1500, "faster-rcnn": 1200, "yolt": 6000}
_BATCHES = {"dense": 27, "faster-rcnn-lite": 27, "faster-rcnn": 18, "yolt": 8}
_PAPER_BATCH = 6
_PAPER_EPOCHS = 20
_PAPER_DECAY_EPOCH = 3
_FLIPPED_SHARE = 0.85


def recipe_for(training: Training, architecture: Architecture, scenes: Sequence[Scene]) -> Recipe:
    """The model's own recipe, with whatever the user has chosen instead."""
    if training.model != "faster-rcnn":
        return _adamw_recipe(training, architecture.crop_px, scenes)
    if architecture.frozen_norms:
        return _papers_recipe(training, architecture.crop_px, scenes)
    # The paper only fine-tuned a finished detector. New heads need the many targets a second of small crops.
    crop_px = min(max(round(CROP_OVER_TARGET * architecture.vehicle_px), 32), architecture.crop_px)
    recipe = _adamw_recipe(training, crop_px, scenes)
    # A validation of this model takes as long as 50 steps.
    validations = min(math.ceil(recipe.steps / 1000), recipe.validations)
    flips_until = round(_FLIPPED_SHARE * recipe.steps)
    return recipe.model_copy(update={"validations": validations, "flips_until": flips_until})


def _papers_recipe(training: Training, chip_px: int, scenes: Sequence[Scene]) -> Recipe:
    """The RAND study's, for a Faster R-CNN that was trained on COCO."""
    batch = training.batch or _PAPER_BATCH
    epoch = _steps_an_epoch(scenes, chip_px, batch)
    steps = training.steps or (training.epochs or _PAPER_EPOCHS) * epoch
    return Recipe(
        optimiser="sgd",
        rate=training.rate or 0.002,
        weight_decay=0.0005,
        decay_at=_PAPER_DECAY_EPOCH * epoch,
        validations=math.ceil(steps / epoch),
        augment=False,
        batch=batch,
        steps=steps,
        crop_px=chip_px,
    )


def _adamw_recipe(training: Training, crop_px: int, scenes: Sequence[Scene]) -> Recipe:
    batch = training.batch or _BATCHES[training.model]
    if training.epochs:
        steps = training.epochs * _steps_an_epoch(scenes, crop_px, batch)
    else:
        steps = training.steps or _STEPS[training.model]
    return Recipe(
        optimiser="adamw",
        rate=training.rate or _adamw_rate(training),
        weight_decay=0.05,
        validations=min(math.ceil(steps / 100), 4),
        augment=True,
        # yolt sees far enough to learn the seams, and then does badly without them.
        mosaic=training.model != "yolt",
        batch=batch,
        steps=steps,
        crop_px=crop_px,
    )


def _steps_an_epoch(scenes: Sequence[Scene], crop_px: int, batch: int) -> int:
    crops = sum(len(tile_windows(scene.width, scene.height, crop_px, 0)) for scene in scenes)
    return math.ceil(crops / batch)


def _adamw_rate(training: Training) -> float:
    if training.model == "yolt":
        # Wider layers take smaller steps.
        return 0.001 / training.width
    if training.model == "faster-rcnn":
        return 0.0004
    return 0.005 if training.origin == SCRATCH else 0.003
