"""Training a detector of patches, from a library of them (IQT Labs' CAMOLO)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import Attack
from lookdown.defences.pasting import Pasting, UsualTarget, views_of
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.models.trunk import SCRATCH
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.training_job import TrainingJob
from lookdown.evaluation.patch_finding import PATCH
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.controls import control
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
_VALIDATION_IMAGES, _VALIDATION_SIDE_PX = 64, 512
_STARTER_PATCHES = 4


class PatchDetectorJob(TrainingJob):
    """Crops are cut around vehicles, as for any detector, so the vehicles left bare are its negatives."""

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
        self.train = replace(self.train, scenes=self.pasting.prepared(self.train.scenes))
        sample = Selection.of(train, _VALIDATION_IMAGES).scenes
        sides = [patch.laid(kind="vehicle").placement.median_px(sample) for patch in dict.fromkeys(library)]
        patch_px = round(float(np.median(np.hypot(*np.transpose(sides)))), 1)
        # One that carries on from an earlier patch detector keeps that one's box size.
        sized = {} if training.origin_path else {"vehicle_px": patch_px, "anchors": None}
        self.architecture = self.architecture.model_copy(update={"classes": [PATCH], **sized})
        self.recipe = self.recipe.model_copy(update={"validations": min(self.recipe.validations, 2)})
        self.augment = self.pasting

    @cached_property
    def key(self) -> str:
        return key_of(super().key, self.pasting.key)

    def validation_scenes(self) -> list[Scene]:
        rng, scenes = np.random.default_rng(self.training.seed), []
        for scene in Selection.of(self.validation.scenes, _VALIDATION_IMAGES).scenes:
            x, y = scene.truth.centres[0] if len(scene.truth) else (0, 0)
            side_px = max(_VALIDATION_SIDE_PX, self.architecture.crop_px)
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
    """As a step of the run. With conditions, it learns the patches as prints too."""
    train, validation = (setup.part(part, conditions).scenes for part in ("train", "validation"))
    views = views_of(conditions)
    job, device = (
        PatchDetectorJob(training, setup.data, train, validation, library, views),
        setup.inference.device,
    )
    step = run.step("train", job.key, f"Train {name}", lambda folder: job.run(folder, device))
    return replace(open_detector(step.folder, device), name=name)


def starter_library(attacker: Attacker, setup: EvaluationSetup, attack: Attack) -> list[Patch]:
    """Random noise, and a few short attacks like this one that do not try to hide."""
    plain = {"steps": max(attack.steps // _STARTER_PATCHES, 1)}
    files = [
        attacker.patch_file(
            setup,
            attack.plain_twin.model_copy(update=plain | {"seed": attack.seed + n}),
            f"Making plain patch {n} for the library",
        )
        for n in range(1, _STARTER_PATCHES + 1)
    ]
    return [
        *map(Patch.load, files),
        control("random", attack.placed, setup.part("train").scenes, attack.seed),
    ]


def starter_patch_detector(attacker: Attacker, setup: EvaluationSetup, attack: Attack) -> OpenDetector:
    """For a stealthy attack that was given no patch detector. It trains for as many steps as the attack."""
    training = Training.model_validate(DEFAULT_TRAINING | {"steps": attack.steps, "seed": attack.seed})
    library = starter_library(attacker, setup, attack)
    return train_patch_detector(
        attacker.run, setup, library, training, attack.conditions, "the patch detector"
    )
