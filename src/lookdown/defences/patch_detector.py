"""Training a detector of patches, from a library of them (IQT Labs' CAMOLO)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lookdown.defences.library import mixed
from lookdown.defences.pasting import Pasting, UsualTarget, views_of
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.models.trunk import SCRATCH
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.training_job import TrainingJob
from lookdown.evaluation.patch_finding import PATCH, PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.chipping import crop, window_around
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

DEFAULT_STEPS = 800
DEFAULT_TRAINING = {"model": "dense", "start": SCRATCH, "steps": DEFAULT_STEPS}
"""A patch is a simpler thing than a vehicle, and needs no pretrained trunk."""
_VALIDATION_IMAGES = 64
_VALIDATION_SIDE_PX = 512
_LEARNED_ABOVE = 0.8
"""The share of a patch's copies that a patch detector finds once it has learned that patch."""
_CHECKED_PATCHES = 3
_MOST_EXTENSIONS = 2


class PatchDetectorJob(TrainingJob):
    """Crops are cut around targets, as for any detector, so the targets left bare are its negatives."""

    def __init__(
        self,
        training: Training,
        data: Dataset,
        train: Sequence[Scene],
        validation: Sequence[Scene],
        library: Sequence[Patch],
        views: Sequence[Conditions | None] = (None,),
    ) -> None:
        super().__init__(training, data, train, validation)
        self.pasting = Pasting(library, UsualTarget.of(train), views, label_patches=True)
        self.augment = self.pasting
        self.train = replace(self.train, scenes=self.pasting.prepared(self.train.scenes))
        self.recipe = self.recipe.model_copy(update={"validations": min(self.recipe.validations, 2)})
        self.architecture = self.architecture.model_copy(update={"classes": [PATCH]})
        # One that carries on from an earlier patch detector keeps that one's box size.
        if not training.origin_path:
            sized = {"vehicle_px": _usual_diagonal_px(library, train), "anchors": None}
            self.architecture = self.architecture.model_copy(update=sized)

    @cached_property
    def key(self) -> str:
        """Covers the library too."""
        return key_of(super().key, self.pasting.key)

    def validation_scenes(self) -> list[Scene]:
        """Windows of validation scenes, with the library's patches on them as their labels."""
        rng = np.random.default_rng(self.training.seed)
        side_px = max(_VALIDATION_SIDE_PX, self.architecture.crop_px)
        scenes = []
        for scene in Selection.of(self.validation.scenes, _VALIDATION_IMAGES).scenes:
            x, y = scene.truth.centres[0] if len(scene.truth) else (0, 0)
            scenes.append(self.pasting.augmented(crop(scene, window_around(scene, x, y, side_px)), rng))
        return scenes


def train_patch_detector(
    run: RunFolder,
    setup: EvaluationSetup,
    library: Sequence[Patch],
    training: Training,
    conditions: Conditions | None,
    name: str,
) -> OpenDetector:
    """As steps of the run. With conditions, it learns the patches as prints too."""
    train = setup.part("train", conditions).scenes
    validation = setup.part("validation", conditions).scenes
    job = PatchDetectorJob(training, setup.data, train, validation, library, views_of(conditions))
    device = setup.inference.device
    step = run.step("train", job.key, f"Train {name}", partial(job.run, device=device))
    return replace(open_detector(step.folder, device), name=name)


def train_until_competent(
    run: RunFolder,
    setup: EvaluationSetup,
    library: Sequence[Patch],
    training: Training,
    conditions: Conditions | None,
    name: str,
) -> OpenDetector:
    """As `train_patch_detector`; but while it misses some patch on validation scenes, it trains on.

    It gives up at three times the training's steps. Its scores then show that it is not fit to judge.
    """
    opened = train_patch_detector(run, setup, library, training, conditions, name)
    trained_patches = [patch for patch in dict.fromkeys(library) if "control" not in patch.recipe]
    # The latest patches of a library are those that were made to get past earlier patch detectors.
    checked = trained_patches[-_CHECKED_PATCHES:]
    for extension in range(1, _MOST_EXTENSIONS + 1):
        finder = PatchFinder(opened, setup)
        missed = [patch for patch in checked if share_found(finder, patch, conditions) < _LEARNED_ABOVE]
        if not missed:
            break
        # The seeds of a study's patch detectors are neighbours, and they must stay independent.
        longer = training.model_copy(
            update={"start": opened.source, "seed": training.seed + 1000 * extension}
        )
        weighted = mixed((library, 0.5), (missed, 0.5))
        opened = train_patch_detector(run, setup, weighted, longer, conditions, name)
    return opened


def share_found(finder: PatchFinder, patch: Patch, conditions: Conditions | None) -> float:
    """The share of a patch's copies in validation scenes that raise the alarm."""
    return finder.score("validation", Treatment(patch, conditions=conditions)).found or 0


def _usual_diagonal_px(library: Sequence[Patch], scenes: Sequence[Scene]) -> float:
    sample = Selection.of(scenes, _VALIDATION_IMAGES).scenes
    placements = [patch.laid(kind="vehicle").placement for patch in dict.fromkeys(library)]
    diagonals = {each: math.hypot(*each.median_px(sample)) for each in set(placements)}
    return round(float(np.median([diagonals[each] for each in placements])), 1)
