"""Training a detector on a data set, from checking the request to the finished folder."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch

from lookdown import progress
from lookdown.detectors.card import WEIGHTS, DetectorCard, TrainingRecord
from lookdown.detectors.models.catalogue import Training, architecture_for
from lookdown.detectors.models.recipes import recipe_for
from lookdown.detectors.models.starting import starting_model
from lookdown.detectors.storage import save_detector
from lookdown.detectors.training import Augmentation, best_of, fit
from lookdown.errors import LookdownError
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.keys import file_key, key_of
from lookdown.runs.seeding import seeded
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_MAX_VALIDATION_IMAGES = 500


class TrainingJob:
    """One request to train. Making it checks the request, and `run` does the work."""

    augment: Augmentation | None = None

    def __init__(
        self, training: Training, data: Dataset, train: Sequence[Scene], validation: Sequence[Scene]
    ) -> None:
        self.data = data
        self.train = Selection.of(train)
        self.validation = Selection.of(validation, _MAX_VALIDATION_IMAGES)
        for name, part in (("training", self.train), ("validation", self.validation)):
            if not part.vehicles:
                raise LookdownError(
                    f"The {name} scenes of {data.where} hold no labelled targets, so no detector can be "
                    "trained. Check the labels with `lookdown inspect`, and --classes."
                )
        self.architecture = architecture_for(training, data.classes, train)
        self._seen_before: list[str] = []
        self.training = self._with_start_resolved(training)
        self.recipe = recipe_for(training, self.architecture, train)

    def _with_start_resolved(self, training: Training) -> Training:
        """Starting from one of our own detectors keeps its layout, its scale and its box sizes."""
        start = training.origin_path
        if start and not start.exists():
            raise LookdownError(
                f"--start {start} does not exist. Give coco, timm:NAME, scratch, a file or a detector."
            )
        if start is None or start.is_file():
            return training
        card = DetectorCard.read(start)
        if card.defended or card.architecture is None:
            raise LookdownError(
                f"--start {start} is a defended detector. Start from the one that it was built on."
            )
        self._seen_before = card.training.seen
        own = self.architecture.model_dump(include={"model", "classes", "crop_px"})
        if training.input_px:
            own["input_px"] = training.input_px
        self.architecture = card.architecture.model_copy(update=own)
        return training.model_copy(update={"start": str(start / WEIGHTS)})

    @cached_property
    def key(self) -> str:
        """Covers all that decides the trained weights."""
        start = self.training.origin_path
        origin = file_key(start) if start else self.training.origin
        parts = self.architecture, self.recipe, self.training.seed, self.train.key, self.validation.key
        return key_of(origin, *parts)

    def validation_scenes(self) -> list[Scene]:
        """The scenes that the best checkpoint and the threshold are chosen on."""
        return self.validation.scenes

    def run(self, folder: Path, device: torch.device, announced_as: str | None = None) -> None:
        """Train, or resume from a checkpoint in `folder`, and store the detector there."""
        if announced_as:
            progress.say(f"Training {announced_as}.")
        with seeded(device, self.training.seed):
            model = starting_model(self.architecture, self.training)
        checkpoint = Checkpoint(folder / f".{self.key}.checkpoint")
        scenes = self.train.scenes, self.validation_scenes()
        curve = fit(model, *scenes, self.recipe, self.training.seed, device, checkpoint, self.augment)
        best = best_of(curve)
        record = TrainingRecord(
            key=self.key,
            data=self.data.name,
            synthetic=self.data.synthetic,
            start=self.training.origin,
            seed=self.training.seed,
            recipe=self.recipe,
            curve=curve,
            chosen_step=best.step,
            seen=sorted({*self._seen_before, *self.train.marks(), *self.validation.marks()}),
        )
        save_detector(folder, model, self.architecture, threshold=best.threshold, training=record)
        checkpoint.discard()
