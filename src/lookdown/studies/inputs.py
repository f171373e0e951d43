"""A study's data sets and detectors, opened and set up against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch

from lookdown.defences.filtering import behind
from lookdown.detectors.defended.detector import filters_of
from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import Matched, match_classes
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.training_job import TrainingJob
from lookdown.evaluation.setup import EvaluationSetup, require_vehicles
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.nouns import class_key
from lookdown.scenes.selection import Selection
from lookdown.studies.data_entries import open_entry, split_entry
from lookdown.studies.schema import DetectorEntry, Study


@dataclass(frozen=True)
class Provided:
    """What the caller brings to a study, which no study file can say."""

    device: torch.device
    trust_code: bool = False
    """Whether the detectors' files may run code. A file that could say so could say it of itself."""
    data: Mapping[str, Dataset] = field(default_factory=dict)
    detectors: Mapping[str, OpenDetector] = field(default_factory=dict)
    """Those that are open already, by their names in the study."""


class StudyInputs:
    """Each data set, and a setup for each detector.

    A detector that the study trains stands here untrained, and one that it hardens undefended, until
    `make_detectors` has run.
    """

    def __init__(self, study: Study, provided: Provided) -> None:
        self.study = study
        self.device = provided.device
        self._provided = provided
        self.data = {
            name: provided.data[name] if name in provided.data else open_entry(entry)
            for name, entry in study.data.items()
        }
        self.splits = {
            name: split_entry(self.data[name], entry.chip_px) for name, entry in study.data.items()
        }
        self.setups: dict[str, EvaluationSetup] = {}
        self._on_other_data: dict[tuple[str, str], EvaluationSetup] = {}
        self._behind_filters: dict[tuple[str, str], EvaluationSetup] = {}
        # A stand-in may learn from a loaded detector, and a defence takes after a detector of either kind.
        entries = study.detectors
        for name in sorted(entries, key=lambda name: (bool(entries[name].harden), not entries[name].load)):
            defence = entries[name].harden
            self.setups[name] = self.setups[defence.of] if defence else self.set_up(name, self._open(name))
        self.patch_detectors = {
            name: replace(self._load(entry.load, entry.imgsz), name=name)
            for name, entry in study.patch_detectors.items()
            if entry.load
        }

    def set_up(self, name: str, opened: OpenDetector) -> EvaluationSetup:
        """`opened` as the study's detector of that name, against that detector's data."""
        entry = self.study.detectors[name]
        class_map = self._class_map(name, opened)
        data, detector = match_classes(opened.model, opened.name, self.data[entry.data], class_map)
        splits = self.splits[entry.data]
        inference = Inference(self.device, entry.batch, entry.tile_px).settled(detector, data.scenes)
        scenes = {"train": splits.train, "validation": splits.validation, "test": splits.test}
        parts = {}
        for part, cap in entry.max_images:
            parts[part] = Selection.of(inference.chipped(detector, scenes[part]), cap)
            require_vehicles(data, part, parts[part])
        return EvaluationSetup(opened, detector, data, inference, parts, entry.threshold)

    def training_job(self, name: str) -> TrainingJob:
        """The training of a detector that has a `train` table."""
        entry = self.study.detectors[name]
        assert entry.train is not None
        data, splits = self.data[entry.data], self.splits[entry.data]
        teachers = [each for each, other in self._stood_in_for(name).items() if other.load]
        if data.labelled or not teachers:
            return TrainingJob(entry.train, data, splits.train, splits.validation)
        # With no labels, a stand-in learns from the detector that it stands in for.
        teacher = self.setups[teachers[0]]
        train, validation = teacher.part("train"), teacher.part("validation")
        return TrainingJob(entry.train, teacher.data, train.scenes, validation.scenes)

    def maker_of(self, detector: str) -> str:
        """The detector on which this one's patches are made: its stand-in, or itself."""
        return self.study.detectors[detector].stand_in or detector

    def attack_setup(self, detector: str) -> EvaluationSetup:
        """Where its patches are made. A stand-in for a defended detector stands behind the same filters."""
        maker = self.maker_of(detector)
        if maker == detector or not self.study.detectors[detector].harden:
            return self.setups[maker]
        if (maker, detector) not in self._behind_filters:
            setup = self.setups[maker]
            for each in reversed(filters_of(self.setups[detector].opened.model)):
                setup = behind(setup, each)
            self._behind_filters[maker, detector] = setup
        return self._behind_filters[maker, detector]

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

    def _stood_in_for(self, stand_in: str) -> dict[str, DetectorEntry]:
        return {name: entry for name, entry in self.study.detectors.items() if entry.stand_in == stand_in}

    def _class_map(self, name: str, opened: OpenDetector) -> dict[str, str]:
        """A stand-in also takes those pairs of the detector that it stands in for which name its classes."""
        own_classes = set(map(class_key, opened.model.classes))
        inherited = {
            source: target
            for other in self._stood_in_for(name).values()
            for source, target in other.class_map.items()
            if class_key(source) in own_classes
        }
        return inherited | self.study.detectors[name].class_map

    def _set_up_on(self, detector: str, data_name: str) -> EvaluationSetup:
        own = self.setups[detector]
        data = select_classes(self.data[data_name], None, merge=True)
        merged = Matched(own.opened.model, data.classes, own.detector.labels.clip(max=0).tolist())
        scenes = [
            replace(scene, truth=scene.truth.as_one_class(), ignored=scene.ignored.as_one_class())
            for scene in own.inference.chipped(merged, self.splits[data_name].test)
        ]
        parts = {"test": Selection.of(scenes, self.study.detectors[detector].max_images.test)}
        require_vehicles(data, "test", parts["test"])
        return EvaluationSetup(own.opened, merged, data, own.inference, parts, own.threshold, own.run)
