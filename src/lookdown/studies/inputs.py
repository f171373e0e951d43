"""A study's data sets and detectors, opened and checked before any long work starts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import PLAIN, check_placement
from lookdown.defences.filtering import behind, guard_of, guarded, smoothed
from lookdown.defences.finetuning import fine_tuned
from lookdown.defences.settings import Defence
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.defended.detector import filters_of
from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import Matched, match_classes
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.protocols import Differentiable
from lookdown.detectors.training_job import TrainingJob
from lookdown.detectors.tuning import tunable_copy
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup, require_vehicles
from lookdown.patches.controls import SOLIDS
from lookdown.patches.patch import read_picture
from lookdown.physics.media import table_of
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.readers.folder import comparable
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.studies.data_entries import PARTS, open_entry, split_entry
from lookdown.studies.schema import PATCH_START, DetectorEntry, Hardening, Study


class StudyInputs:
    """A detector that the study trains stands here untrained until `train` has run."""

    def __init__(self, study: Study, device: torch.device, opened: Mapping[str, Any]) -> None:
        """`opened` holds any detectors and data sets that are open already, by name."""
        self.study, self.device = study, device
        self.data = {
            name: opened[name] if isinstance(opened.get(name), Dataset) else open_entry(entry)
            for name, entry in study.data.items()
        }
        self.splits = {
            name: split_entry(self.data[name], entry.chip_px) for name, entry in study.data.items()
        }
        self.setups: dict[str, EvaluationSetup] = {}
        self._other_setups: dict[tuple[str, str | None], EvaluationSetup] = {}
        for name, entry in sorted(
            study.detectors.items(), key=lambda item: (bool(item[1].harden), not item[1].load)
        ):
            if entry.harden:
                self.setups[name] = self._before_hardening(entry.harden)
            else:
                self.setups[name] = self._setup(name, opened.get(name) or self._open(name))
        self.patch_detectors = {
            name: replace(open_detector(entry.load, device), name=name)
            for name, entry in study.patch_detectors.items()
            if entry.load
        }
        self.check_patches()
        for evaluation in study.evaluations.values():
            for medium in [
                *(each.medium for each in evaluation.prints),
                evaluation.conditions and evaluation.conditions.medium,
            ]:
                table_of(medium or "matte")

    def _before_hardening(self, defence: Hardening) -> EvaluationSetup:
        setup = self.setups[defence.of]
        if self.study.detectors[defence.of].load:
            check_storable(setup.opened)
            if defence.kind == "finetune":
                tunable_copy(setup.opened)
        check_placement(defence.attack(0), setup.filmed(setup.parts["train"], defence.conditions).scenes)
        return setup

    def _open(self, name: str) -> OpenDetector:
        entry = self.study.detectors[name]
        if entry.load:
            return open_detector(entry.load, self.device, entry.weights, entry.classes)
        with torch.random.fork_rng(devices=[]):
            return OpenDetector(
                name, self.training_job(name).architecture.build().to(self.device), self.device
            )

    def training_job(self, name: str) -> TrainingJob:
        entry = self.study.detectors[name]
        assert entry.train is not None
        data, splits = self.data[entry.data], self.splits[entry.data]
        teachers = [n for n, other in self.study.detectors.items() if other.stand_in == name and other.load]
        if data.labelled or not teachers:
            return TrainingJob(entry.train, data, splits.train, splits.validation)
        # With no labels, a stand-in learns from the detector that it stands in for.
        teacher = self.setups[teachers[0]]
        return TrainingJob(entry.train, teacher.data, *(teacher.part(part).scenes for part in PARTS[:2]))

    def _setup(self, name: str, opened: OpenDetector) -> EvaluationSetup:
        entry = self.study.detectors[name]
        data, splits = self.data[entry.data], self.splits[entry.data]
        data, detector = match_classes(opened.model, opened.name, data, self._class_map(name, opened))
        inference = Inference(self.device, entry.batch, entry.tile_px).settled(detector, data.scenes)
        parts = {}
        for part, cap in entry.max_images:
            parts[part] = Selection.of(inference.chipped(detector, getattr(splits, part)), cap)
            require_vehicles(data, part, parts[part])
        return EvaluationSetup(opened, detector, data, inference, parts, entry.threshold)

    def _class_map(self, name: str, opened: OpenDetector) -> dict[str, str]:
        """A stand-in also takes those pairs of the detector that it stands in for which name its classes."""
        own = set(map(comparable, opened.model.classes))
        others = [entry.class_map for entry in self.study.detectors.values() if entry.stand_in == name]
        inherited = {a: b for pairs in others for a, b in pairs.items() if comparable(a) in own}
        return inherited | self.study.detectors[name].class_map

    def check_patches(self) -> None:
        for name, patch in self.study.patches.items():
            self._check_patch(name)
            for each in set(patch.patch_detectors) - set(self.study.patch_detectors):
                if not self.study.detectors[each].harden and guard_of(self.setups[each].opened) is None:
                    raise LookdownError(
                        f"patches.{name}.patch_detectors: {each} is a detector with no guard."
                    )

    def check_placement(self, name: str) -> None:
        """Without labels, vehicles are known only once the run has begun."""
        patch = self.study.patches[name]

        def scenes(setup: EvaluationSetup, part: str) -> list[Scene]:
            return setup.filmed(setup.part(part) if setup.run else setup.parts[part], patch.conditions).scenes

        setup = self.setups[patch.detector]
        check_placement(patch, scenes(self.setups[self.maker_of(patch.detector)], "train"))
        check_placement(
            patch.model_copy(update={"scale_range": (1, 1)}),
            scenes(setup, "validation") + scenes(setup, "test"),
        )

    def _check_patch(self, name: str) -> None:
        patch = self.study.patches[name]
        maker = self.setups[self.maker_of(patch.detector)]
        if not patch.file and not isinstance(maker.opened.model, Differentiable):
            raise LookdownError(
                f"{maker.opened.name} gives no gradients, so the patch {name} cannot be made on it. "
                f'Give detectors.{patch.detector} a stand_in = "NAME" of a detector that does.'
            )
        # Another size of a patch may turn out not to fit, and is then marked as not run.
        if not patch.start.startswith(PATCH_START):
            self.check_placement(name)
        for start in set(patch.starts or [patch.start]) - {"noise", "colour", PLAIN, *SOLIDS}:
            if not start.startswith(PATCH_START):
                read_picture(Path(start))

    def maker_of(self, detector: str) -> str:
        return self.study.detectors[detector].stand_in or detector

    def attack_setup(self, detector: str) -> EvaluationSetup:
        """Where its patches are made. A stand-in for a defended detector stands behind the same filters."""
        setup = self.setups[self.maker_of(detector)]
        if setup is self.setups[detector] or not self.study.detectors[detector].harden:
            return setup
        if (detector, None) not in self._other_setups:
            for each in reversed(filters_of(self.setups[detector].opened.model)):
                setup = behind(setup, each)
            self._other_setups[detector, None] = setup
        return self._other_setups[detector, None]

    def train(self, attacker: Attacker) -> None:
        """Train and harden what is to be, and from here on keep detections in the run folder."""
        run = attacker.run
        for name, entry in self.study.detectors.items():
            if entry.train:
                job = self.training_job(name)
                step = run.step("train", job.key, f"Train {name}", partial(job.run, device=self.device))
                self.setups[name] = self._setup(
                    name, replace(open_detector(step.folder, self.device), name=name)
                )
            self.setups[name].run = run
        for name, entry in self.study.detectors.items():
            if entry.harden:
                opened = replace(self._hardened(attacker, entry.harden), name=name)
                self.setups[name] = self.setups[entry.harden.of].with_detector(opened)

    def _hardened(self, attacker: Attacker, hardening: Hardening) -> OpenDetector:
        setup, defence = self.setups[hardening.of], Defence(**{k: v for k, v in hardening if k != "of"})
        if defence.kind == "guard":
            return guarded(attacker, setup, self.attack_setup(hardening.of), defence)
        return (
            fine_tuned(attacker, setup, defence)
            if defence.kind == "finetune"
            else smoothed(attacker.run, setup, defence)
        )

    def setup_on(self, detector: str, data_name: str) -> EvaluationSetup:
        """On data other than its own, a detector keeps its threshold, and all vehicles are one class."""
        own, entry = self.setups[detector], self.study.detectors[detector]
        if data_name == entry.data:
            return own
        if (detector, data_name) not in self._other_setups:
            self._other_setups[detector, data_name] = self._on_other_data(own, entry, data_name)
        return self._other_setups[detector, data_name]

    def _on_other_data(self, own: EvaluationSetup, entry: DetectorEntry, data_name: str) -> EvaluationSetup:
        data = select_classes(self.data[data_name], None, merge=True)
        merged = Matched(own.opened.model, data.classes, own.detector.labels.clip(max=0).tolist())
        scenes = own.inference.chipped(merged, self.splits[data_name].test)
        scenes = [replace(s, truth=s.truth.as_one_class(), ignored=s.ignored.as_one_class()) for s in scenes]
        parts = {"test": Selection.of(scenes, entry.max_images.test)}
        require_vehicles(data, "test", parts["test"])
        return EvaluationSetup(own.opened, merged, data, own.inference, parts, own.threshold, own.run)
