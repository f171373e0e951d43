"""A study's data sets and detectors, opened and checked before any long work starts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import Matched, match_classes
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.protocols import Differentiable
from lookdown.detectors.training_job import TrainingJob
from lookdown.errors import LookdownError
from lookdown.evaluation.bench import Bench, require_vehicles
from lookdown.patches.controls import SOLIDS
from lookdown.patches.patch import read_picture
from lookdown.runs.folder import RunFolder
from lookdown.scenes.chipping import chips
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.opening import check_images, open_data
from lookdown.scenes.readers.folder import comparable
from lookdown.scenes.resampling import coarsened
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import Splits, split
from lookdown.studies.schema import Data, Study

PARTS = ("train", "validation", "test")


def open_entry(entry: Data) -> Dataset:
    if entry.synthetic:
        data = select_classes(desert_dataset(**dict(entry.synthetic)), entry.classes, entry.merge_classes)
    else:
        data = open_data(**entry.model_dump(exclude={"synthetic", "coarsen_to_m", "chip_px"}))
    check_images(data.scenes)
    if entry.coarsen_to_m:
        data = replace(data, scenes=[coarsened(scene, entry.coarsen_to_m) for scene in data.scenes])
    return data


def _split(data: Dataset, chip_px: int | None) -> Splits:
    splits = split(data)
    if chip_px is None:
        return splits
    train, validation, test = (
        [c for s in getattr(splits, part) for c in chips(s, chip_px)] for part in PARTS
    )
    return replace(splits, train=train, validation=validation, test=test)


class Materials:
    """A detector that the study trains stands here untrained until `train` has run."""

    def __init__(self, study: Study, device: torch.device, opened: Mapping[str, OpenDetector]) -> None:
        self.study, self.device = study, device
        self.data = {name: open_entry(entry) for name, entry in study.data.items()}
        self.splits = {name: _split(self.data[name], entry.chip_px) for name, entry in study.data.items()}
        self.benches: dict[str, Bench] = {}
        for name in sorted(study.detectors, key=lambda name: study.detectors[name].load is None):
            self.benches[name] = self._bench(name, opened.get(name) or self._open(name))
        for name in study.patches:
            self._check_patch(name)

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
        teacher = self.benches[teachers[0]]
        return TrainingJob(entry.train, teacher.data, *(teacher.part(part).scenes for part in PARTS[:2]))

    def _bench(self, name: str, opened: OpenDetector) -> Bench:
        entry = self.study.detectors[name]
        data, splits = self.data[entry.data], self.splits[entry.data]
        data, detector = match_classes(opened.model, opened.name, data, self._class_map(name, opened))
        inference = Inference(self.device, entry.batch, entry.tile_px).settled(detector, data.scenes)
        parts = {}
        for part, cap in entry.max_images:
            parts[part] = Selection.of(inference.chipped(detector, getattr(splits, part)), cap)
            require_vehicles(data, part, parts[part])
        return Bench(opened, detector, data, inference, parts, entry.threshold)

    def _class_map(self, name: str, opened: OpenDetector) -> dict[str, str]:
        """A stand-in also takes those pairs of the detector that it stands in for which name its classes."""
        own = set(map(comparable, opened.model.classes))
        others = [entry.class_map for entry in self.study.detectors.values() if entry.stand_in == name]
        inherited = {a: b for pairs in others for a, b in pairs.items() if comparable(a) in own}
        return inherited | self.study.detectors[name].class_map

    def _check_patch(self, name: str) -> None:
        patch = self.study.patches[name]
        bench, maker = self.benches[patch.detector], self.benches[self.maker_of(patch.detector)]
        if not isinstance(maker.opened.model, Differentiable):
            raise LookdownError(
                f"{maker.opened.name} gives no gradients, so the patch {name} cannot be made on it. "
                f'Give detectors.{patch.detector} a stand_in = "NAME" of a detector that does.'
            )
        patch.placed.check(maker.parts["train"].scenes, patch.scale_range[1])
        patch.placed.check(bench.parts["validation"].scenes + bench.parts["test"].scenes)
        for start in set(patch.starts or [patch.start]) - {"noise", "colour", *SOLIDS}:
            read_picture(Path(start))

    def maker_of(self, detector: str) -> str:
        return self.study.detectors[detector].stand_in or detector

    def train(self, run: RunFolder) -> None:
        """Train what is to be trained, and from here on keep detections in the run folder."""
        for name, entry in self.study.detectors.items():
            if entry.train:
                job = self.training_job(name)
                step = run.step("train", job.key, f"Train {name}", partial(job.run, device=self.device))
                self.benches[name] = self._bench(
                    name, replace(open_detector(step.folder, self.device), name=name)
                )
            self.benches[name].run = run

    def bench_on(self, detector: str, data_name: str) -> Bench:
        """On data other than its own, a detector keeps its threshold, and all vehicles are one class."""
        own, entry = self.benches[detector], self.study.detectors[detector]
        if data_name == entry.data:
            return own
        data = select_classes(self.data[data_name], None, merge=True)
        merged = Matched(own.opened.model, data.classes, own.detector.labels.clip(max=0).tolist())
        scenes = own.inference.chipped(merged, self.splits[data_name].test)
        scenes = [replace(s, truth=s.truth.as_one_class(), ignored=s.ignored.as_one_class()) for s in scenes]
        parts = {"test": Selection.of(scenes, entry.max_images.test)}
        require_vehicles(data, "test", parts["test"])
        return Bench(own.opened, merged, data, own.inference, parts, own.threshold, own.run)
