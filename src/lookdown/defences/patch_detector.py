"""Training a detector of patches, from a library of them (IQT Labs' CAMOLO)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        # A patch is new in every batch, so nothing is overfitted and the last checkpoint is the best.
        self.recipe = self.recipe.model_copy(update={"validations": 1})
        self.architecture = self.architecture.model_copy(update={"classes": [PATCH]})
        # One that carries on from an earlier patch detector keeps that one's box size.
        if not training.origin_path:
            self.architecture = self.architecture.for_patches(_usual_diagonal_px(library, train))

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


@dataclass(frozen=True)
class PatchDetectorTrainer:
    """Trains patch detectors on a setup's scenes, as steps of a run."""

    run: RunFolder
    setup: EvaluationSetup
    conditions: Conditions | None
    """With these, a patch detector learns the patches as prints too."""

    def trained(self, library: Sequence[Patch], training: Training, name: str) -> OpenDetector:
        """A patch detector after one training."""
        setup, conditions = self.setup, self.conditions
        train = setup.part("train", conditions).scenes
        validation = setup.part("validation", conditions).scenes
        job = PatchDetectorJob(training, setup.data, train, validation, library, views_of(conditions))
        device = setup.inference.device
        work = partial(job.run, device=device, announced_as=f"a patch detector, {name}")
        step = self.run.step("train", job.key, f"Train {name}", work)
        return replace(open_detector(step.folder, device), name=name)

    def competent(self, library: Sequence[Patch], training: Training, name: str) -> OpenDetector:
        """As `trained`; but while it misses some patch on validation scenes, it trains on.

        It gives up at three times the training's steps. Its scores then show that it is not fit to judge.
        """
        distinct = list(dict.fromkeys(library))
        # The latest patches of a library are those that were made to get past earlier patch detectors.
        checked = [patch for patch in distinct if "control" not in patch.recipe][-_CHECKED_PATCHES:]
        stealthy = [patch for patch in distinct if patch.recipe.get("attack", {}).get("stealth_weight")]
        opened = self.trained(_favouring(stealthy, library), training, name)
        for extension in range(1, _MOST_EXTENSIONS + 1):
            finder = PatchFinder(opened, self.setup)
            missed = [each for each in checked if share_found(finder, each, self.conditions) < _LEARNED_ABOVE]
            if not missed:
                break
            # The seeds of a study's patch detectors are neighbours, and they must stay independent.
            longer = {"start": opened.source, "seed": training.seed + 1000 * extension}
            opened = self.trained(_favouring(missed, library), training.model_copy(update=longer), name)
        return opened


def _favouring(hard: Sequence[Patch], library: Sequence[Patch]) -> Sequence[Patch]:
    """A library in which the patches that are hard to find have half of the draws."""
    return mixed((library, 0.5), (hard, 0.5)) if hard else library


def share_found(finder: PatchFinder, patch: Patch, conditions: Conditions | None) -> float:
    """The share of a patch's copies in validation scenes that raise the alarm."""
    return finder.score("validation", Treatment(patch, conditions=conditions)).found or 0


def _usual_diagonal_px(library: Sequence[Patch], scenes: Sequence[Scene]) -> float:
    sample = Selection.of(scenes, _VALIDATION_IMAGES).scenes
    placements = [patch.laid(kind="vehicle").placement for patch in dict.fromkeys(library)]
    diagonals = {each: math.hypot(*each.median_px(sample)) for each in set(placements)}
    return round(float(np.median([diagonals[each] for each in placements])), 1)
