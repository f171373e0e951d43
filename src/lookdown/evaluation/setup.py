"""A detector set up against a data set: classes matched, scenes split, and a threshold chosen."""

import copy
import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import safetensors.numpy

from lookdown.detectors.inference import WHOLE_UP_TO_PX, Inference
from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.errors import LookdownError
from lookdown.evaluation.observing import Observer
from lookdown.evaluation.scoring import Scored, Scorer
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD, best_threshold
from lookdown.physics.conditions import Conditions
from lookdown.physics.filming import filmed
from lookdown.records import Json
from lookdown.results.scores import Scores, View
from lookdown.runs.atomic import write_bytes
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.nouns import Noun, noun_of
from lookdown.scenes.resampling import resized
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_FIGURES = "figures.safetensors"


class Threshold(NamedTuple):
    """The score at which a detection counts, and where that value came from."""

    value: float
    origin: str


@dataclass(eq=False)
class EvaluationSetup:
    """Scores a detector on the `train`, `validation` or `test` part of its data, under any treatment.

    Callers name the part. The setup brings its scenes to the range of the treatment's camera.
    """

    opened: OpenDetector
    detector: Matched
    data: Dataset
    inference: Inference
    parts: Mapping[str, Selection]
    """Any of `train`, `validation` and `test`, as they were read."""
    given_threshold: float | None = None
    run: RunFolder | None = None
    """Where to keep detections and scores, so that they are made once."""
    _labelled: dict[str, Selection] = field(default_factory=dict, init=False)
    _filmed: dict[tuple[str, str, int], Selection] = field(default_factory=dict, init=False)
    _sample_of: EvaluationSetup | None = field(default=None, init=False)
    """The setup of whose test scenes this one's are a sample."""

    def part(self, name: str, conditions: Conditions | None = None) -> Selection:
        """Its scenes at the conditions' range. If the data has no labels, clean predictions are the truth."""
        if self.data.labelled:
            return self.part_as_read(name, conditions)
        if name not in self._labelled:
            self._labelled[name] = self._labelled_by_detector(name)
        return self._at_range(self._labelled[name], conditions)

    def part_as_read(self, name: str, conditions: Conditions | None = None) -> Selection:
        """As `part`, but it never runs the detector, so data without labels has no targets."""
        return self._at_range(self.parts[name], conditions)

    def detections(
        self, part: str, treatment: Treatment | None = None, title: str = "Evaluating"
    ) -> list[Detections]:
        """What the detector finds in each scene of a part, down to low scores."""
        treatment = treatment or Treatment()
        if part == "test" and self._sample_of and self._sample_of._has_observed(treatment):
            return self._detections_from_whole(self._sample_of, treatment)
        return self._observer.detections(self.part(part, treatment.conditions), treatment, title, self.run)

    def score(self, part: str, treatment: Treatment, title: str = "Evaluating") -> Scored:
        """A treatment's scores on a part, paired with the same scenes without the patch."""

        def measure() -> Scored:
            clean = self.detections(part, treatment.unpatched, f"Clean scenes for {self.opened.name}")
            found = self.detections(part, treatment, title) if treatment.patch else clean
            return self.scorer(part, treatment).score(found, treatment, clean)

        def work(folder: Path) -> Json:
            scored = measure()
            write_bytes(folder / _FIGURES, safetensors.numpy.save(scored.figures))
            return scored.scores.as_json()

        if self.run is None:
            return measure()
        scenes = self.part(part, treatment.conditions)
        key = key_of(self.key, scenes.key, treatment.key, treatment.seed, self.threshold, self.data.classes)
        step = self.run.step("score", key, title, work)
        return Scored(Scores.model_validate(step.result), safetensors.numpy.load_file(step.folder / _FIGURES))

    def scorer(self, part: str, treatment: Treatment) -> Scorer:
        """The scorer behind `score`, whose resamples pair any two treatments with the same seed."""
        scenes = self.part(part, treatment.conditions).scenes
        return Scorer(scenes, len(self.data.classes), self.threshold, treatment.seed)

    def view(self, part: str, treatment: Treatment) -> View:
        """How a part's scenes, and the patch in them, appear to the treatment's camera."""
        return View.model_validate(treatment.view_of(self.part(part, treatment.conditions).scenes))

    def patched_share(self, part: str, treatment: Treatment) -> float:
        """The share of targets that have room for the patch. Raises if it cannot be laid at all."""
        return treatment.check(self.part(part, treatment.conditions).scenes)

    @property
    def key(self) -> str:
        """It follows the detector, its classes and the way that it is run."""
        return self._observer.key

    @property
    def sample_detections(self) -> list[Detections]:
        """What the detector finds in a couple of clean images."""
        return self._observer.sample_detections

    @cached_property
    def noun(self) -> Noun:
        """What the data's targets are called."""
        return noun_of(self.data)

    @property
    def threshold(self) -> float:
        """The score at which a detection counts."""
        return self.chosen_threshold.value

    @cached_property
    def chosen_threshold(self) -> Threshold:
        """The one given; or the one stored with the detector; or the best on validation scenes."""
        if self.given_threshold is not None:
            return Threshold(self.given_threshold, "given")
        if self.opened.card:
            return Threshold(self.opened.card.threshold, "stored with the detector")
        validation = self.parts.get("validation")
        if validation is None or not validation.vehicles:
            return Threshold(
                DEFAULT_THRESHOLD, "the default, with no labelled validation scenes to choose on"
            )
        found = self.detections("validation", title="Choosing the score threshold")
        return Threshold(best_threshold(validation.scenes, found), "best clean F1 on validation scenes")

    @property
    def tile_px(self) -> int | None:
        """The side above which images are cut into tiles."""
        return self.inference.tile_px or self.opened.traits.tile_px

    def with_detector(self, opened: OpenDetector) -> Self:
        """The same scenes and labels for a detector with the same classes."""
        twin = replace(self, opened=opened, detector=self.detector.with_model(opened.model))
        twin._labelled = {name: self.part(name) for name in self.parts}
        return twin

    def with_test_scenes(self, selection: Selection) -> Self:
        """The same detector at the same threshold, to be tested on these scenes, whose truth is given."""
        twin = copy.copy(self)
        twin.chosen_threshold = self.chosen_threshold
        twin._observer = self._observer
        twin._sample_of = None
        twin.parts = {**self.parts, "test": selection}
        twin._labelled = {**self._labelled, "test": selection}
        return twin

    def with_test_capped(self, most_images: int | None) -> Self:
        """The same, with a fair sample of the test scenes."""
        test = self.part("test")
        if most_images is None or len(test.scenes) <= most_images:
            return self
        sample = self.with_test_scenes(Selection.of(test.scenes, most_images))
        sample._sample_of = self
        return sample

    def with_test_scaled(self, scale: float) -> Self:
        """The same, with the test images resized."""
        if scale == 1:
            return self
        test = self.part("test")
        twin = self.with_test_scenes(replace(test, scenes=[resized(scene, scale) for scene in test.scenes]))
        if scale > 1 and self.tile_px is not None:
            # An enlarged chip must still go in whole, or it would be cut back to its old size and scale.
            twin.inference = replace(self.inference, tile_px=math.ceil(self.tile_px * scale))
            twin._observer = replace(self._observer, inference=twin.inference)
        return twin

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self.opened, self.detector, self.inference, next(iter(self.parts.values())).scenes)

    def _has_observed(self, treatment: Treatment) -> bool:
        """Whether the run holds its detections in all the test scenes under this treatment."""
        try:
            scenes = self.part("test", treatment.conditions)
        except LookdownError:  # Some scene cannot be seen from that range.
            return False
        return self.run is not None and self._observer.is_kept(scenes, treatment, self.run)

    def _detections_from_whole(self, whole: EvaluationSetup, treatment: Treatment) -> list[Detections]:
        """A scene is treated alike in any company, so a sample's detections need not be made again."""
        found = dict(zip(whole.part("test").scenes, whole.detections("test", treatment), strict=True))
        return [found[scene] for scene in self.part("test").scenes]

    def _labelled_by_detector(self, name: str) -> Selection:
        def with_truth(scene: Scene, found: Detections) -> Scene:
            confident = found.above(self.threshold)
            return replace(scene, truth=confident[(confident.sizes > 0).all(1)])

        selection = self.parts[name]
        found = self._observer.detections(selection, Treatment(), f"Labelling the {name} images", self.run)
        labelled = replace(selection, scenes=list(map(with_truth, selection.scenes, found, strict=True)))
        if not labelled.vehicles:
            raise LookdownError(
                f"{self.data.name} has no labels, and {self.opened.name} finds nothing in its {name} "
                f"images at a score of {self.threshold:g}. Add labels, or lower --threshold."
            )
        return labelled

    def observe(
        self, selection: Selection, treatment: Treatment | None = None, title: str = "Evaluating"
    ) -> list[Detections]:
        """As `detections`, for pictures that are no part of the data and are at the camera's range."""
        return self._observer.detections(selection, treatment or Treatment(), title, self.run)

    def _at_range(self, selection: Selection, conditions: Conditions | None) -> Selection:
        if conditions is None:
            return selection
        # Only our own small models are known not to resize what they are given.
        frame_px = 0 if self.opened.traits.fully_convolutional else self.tile_px or WHOLE_UP_TO_PX
        key = selection.key, conditions.key, frame_px
        if key not in self._filmed:
            scenes = [filmed(scene, conditions, frame_px) for scene in selection.scenes]
            self._filmed[key] = replace(selection, scenes=scenes)
        return self._filmed[key]


def require_vehicles(data: Dataset, name: str, selection: Selection) -> None:
    """Refuse a labelled part that holds no target."""
    if data.labelled and not selection.vehicles:
        raise LookdownError(
            f"The {name} scenes of {data.where} hold no labelled {noun_of(data).plural}, so there is nothing "
            f"to measure. Check --classes, and run `lookdown inspect {shlex.quote(data.where)}`."
        )
