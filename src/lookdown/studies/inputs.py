"""A study's data sets and detectors, opened and set up against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch

from lookdown.defences.filtering import behind
from lookdown.detectors.defended.detector import filters_of
from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import match_classes
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.training_job import TrainingJob
from lookdown.evaluation.setup import EvaluationSetup, require_vehicles
from lookdown.results.invocation import Invocation
from lookdown.scenes.classes import relabelled, select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.nouns import class_key
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.studies.data_entries import open_entry, split_entry
from lookdown.studies.painted_training import PaintedTrainingJob
from lookdown.studies.schema import Study


@dataclass(frozen=True)
class Provided:
    """What the caller brings to a study, which no study file can say."""

    device: torch.device
    trust_code: bool = False
    """Whether the detectors' files may run code. A file that could say so could say it of itself."""
    data: Mapping[str, Dataset] = field(default_factory=dict)
    detectors: Mapping[str, OpenDetector] = field(default_factory=dict)
    """Those that are open already, by their names in the study."""
    invocation: Invocation | None = None
    """An audit's arguments, which its advice repeats."""


class StudyInputs:
    """Each data set, and a setup for each detector.

    A detector that the study trains stands here untrained, and one that it hardens undefended, until
    `make_detectors` has run.
    """

    def __init__(self, study: Study, provided: Provided) -> None:
        self.device = provided.device
        self.invocation = provided.invocation
        self._provided = provided
        self.data = {
            name: provided.data[name] if name in provided.data else open_entry(entry)
            for name, entry in study.data.items()
        }
        self.splits = {
            name: split_entry(self.data[name], entry.chip_px) for name, entry in study.data.items()
        }
        self.setups: dict[str, EvaluationSetup] = {}
        self.patch_detectors: dict[str, OpenDetector] = {}
        self._on_other_data: dict[tuple[str, str], EvaluationSetup] = {}
        self._behind_filters: dict[tuple[str, str], EvaluationSetup] = {}
        self.take_up(study)

    def take_up(self, study: Study) -> None:
        """Serve this study, which may add to the last one but has the same data. What is open stays open."""
        self.study = study
        for name in sorted(study.detectors, key=self._order_of_setting_up):
            defence = study.detectors[name].harden
            if name not in self.setups:
                self.setups[name] = (
                    self.setups[defence.of] if defence else self.set_up(name, self._open(name))
                )
        for name, entry in study.patch_detectors.items():
            if entry.load:
                self.patch_detectors[name] = replace(self._load(entry.load, entry.imgsz), name=name)

    def set_up(self, name: str, opened: OpenDetector) -> EvaluationSetup:
        """`opened` as the study's detector of that name, against that detector's data."""
        entry = self.study.detectors[name]
        data, detector = match_classes(
            opened.model, opened.name, self._data_for(name), self._class_map(name, opened)
        )
        inference = Inference(self.device, entry.batch, entry.tile_px).settled(detector, data.scenes)
        scenes = self._parts_as(entry.data, data)
        parts = {}
        for part, cap in entry.max_images:
            parts[part] = Selection.of(inference.chipped(detector, scenes[part]), cap)
            require_vehicles(data, part, parts[part])
        return EvaluationSetup(opened, detector, data, inference, parts, entry.threshold)

    def training_job(self, name: str) -> TrainingJob:
        """The training of a detector that has a `train` table."""
        entry = self.study.detectors[name]
        assert entry.train is not None
        teacher = self._teacher_of(name)
        if teacher and not teacher.data.labelled:
            # With no labels, a stand-in learns from the detector that it stands in for.
            train, validation = teacher.part("train"), teacher.part("validation")
            return TrainingJob(entry.train, teacher.data, train.scenes, validation.scenes)
        data = self._data_for(name)
        scenes = self._parts_as(entry.data, data)
        job = PaintedTrainingJob if entry.with_paint else TrainingJob
        return job(entry.train, data, scenes["train"], scenes["validation"])

    def attack_setups(self, detector: str) -> list[EvaluationSetup]:
        """Where its patches are made. A stand-in for a defended detector stands behind the same filters."""
        entry = self.study.detectors[detector]
        if entry.harden and entry.stand_ins:
            return [self._behind_filters_of(detector, each) for each in entry.stand_ins]
        return [self.setups[each] for each in entry.stand_ins or [detector]]

    def setup_on(self, detector: str, data_name: str) -> EvaluationSetup:
        """On data other than its own, a detector keeps its threshold, and all targets are one class."""
        if data_name == self.study.detectors[detector].data:
            return self.setups[detector]
        if (detector, data_name) not in self._on_other_data:
            self._on_other_data[detector, data_name] = self._set_up_on(detector, data_name)
        return self._on_other_data[detector, data_name]

    def _open(self, name: str) -> OpenDetector:
        if name in self._provided.detectors:
            return self._provided.detectors[name]
        entry = self.study.detectors[name]
        if entry.load:
            return open_detector(
                entry.load,
                self.device,
                entry.weights,
                entry.classes,
                trust_code=self._provided.trust_code,
                imgsz=entry.imgsz,
            )
        with torch.random.fork_rng(devices=[]):
            untrained = self.training_job(name).architecture.build()
        return OpenDetector(name, untrained.to(self.device), self.device)

    def _load(self, source: str, imgsz: int | None) -> OpenDetector:
        return open_detector(source, self.device, trust_code=self._provided.trust_code, imgsz=imgsz)

    def _order_of_setting_up(self, name: str) -> tuple[bool, bool, bool]:
        """A stand-in takes after the detector that it stands in for, and a defence after what it defends."""
        entry = self.study.detectors[name]
        return entry.harden is not None, bool(self.study.stood_in_for(name)), entry.load is None

    def _teacher_of(self, stand_in: str) -> EvaluationSetup | None:
        """The loaded detector on the same data that it stands in for, if there is one."""
        own_data = self.study.detectors[stand_in].data
        for name in self.study.stood_in_for(stand_in):
            entry = self.study.detectors[name]
            if entry.load and entry.data == own_data and name in self.setups:
                return self.setups[name]
        return None

    def _data_for(self, name: str) -> Dataset:
        """A stand-in gets the data in the classes that its teacher is scored on."""
        teacher = self._teacher_of(name)
        if teacher and teacher.data.labelled:
            return teacher.data
        return self.data[self.study.detectors[name].data]

    def _parts_as(self, data_name: str, matched: Dataset) -> dict[str, list[Scene]]:
        """A data set's splits, in the classes that matching it to a detector left it with."""
        splits, as_read = self.splits[data_name], self.data[data_name]
        parts = {"train": splits.train, "validation": splits.validation, "test": splits.test}
        if matched is as_read:
            return parts
        return {part: relabelled(scenes, as_read, matched) for part, scenes in parts.items()}

    def _behind_filters_of(self, defended: str, stand_in: str) -> EvaluationSetup:
        if (stand_in, defended) not in self._behind_filters:
            setup = self.setups[stand_in]
            for each in reversed(filters_of(self.setups[defended].opened.model)):
                setup = behind(setup, each)
            self._behind_filters[stand_in, defended] = setup
        return self._behind_filters[stand_in, defended]

    def _class_map(self, name: str, opened: OpenDetector) -> dict[str, str]:
        """A stand-in also takes those pairs of the detector that it stands in for which name its classes."""
        own_classes = set(map(class_key, opened.model.classes))
        inherited = {
            source: target
            for other in self.study.stood_in_for(name)
            for source, target in self.study.detectors[other].class_map.items()
            if class_key(source) in own_classes
        }
        return inherited | self.study.detectors[name].class_map

    def _set_up_on(self, detector: str, data_name: str) -> EvaluationSetup:
        own = self.setups[detector]
        as_one = select_classes(self.data[data_name], None, merge=True)
        counted = {own_class: as_one.classes[0] for own_class, _ in own.detector.pairs()}
        data, merged = match_classes(own.opened.model, own.opened.name, as_one, counted)
        scenes = own.inference.chipped(merged, self._parts_as(data_name, data)["test"])
        parts = {"test": Selection.of(scenes, self.study.detectors[detector].max_images.test)}
        require_vehicles(data, "test", parts["test"])
        return EvaluationSetup(own.opened, merged, data, own.inference, parts, own.threshold, own.run)
