"""How well a patch detector finds the copies of a patch."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import SCORE_FLOOR
from lookdown.errors import LookdownError
from lookdown.evaluation.observing import Observer
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.intervals import Resampling
from lookdown.metrics.outcomes import judge_all
from lookdown.physics.conditions import Conditions
from lookdown.results.scores import PatchFinding
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene

PATCH = "patch"
CLEAN_IMAGES_AN_ALARM = 20
_LOOSE_IOU = 0.25
"""A patch is a few pixels across, and a box one pixel off would miss at 0.5."""


class _Counts(NamedTuple):
    """For each scene: the detections that are on a copy of the patch, and all detections."""

    hits: np.ndarray
    claims: np.ndarray


class PatchFinder:
    """A patch detector that watches the scenes of another detector's setup."""

    def __init__(
        self, opened: OpenDetector, setup: EvaluationSetup, alarm_threshold: float | None = None
    ) -> None:
        self.opened = opened
        self._setup = setup
        self._given_threshold = alarm_threshold
        matched = Matched(opened.model, [PATCH], [0] * len(opened.model.classes))
        self._observer = Observer(opened, matched, setup.inference, next(iter(setup.parts.values())).scenes)

    def require_validation(self) -> None:
        """Refuse data that has no validation scenes to set the alarm on."""
        if "validation" not in self._setup.parts:
            raise LookdownError(
                f"{self.opened.name}'s alarm is set on validation scenes, and {self._setup.data.name} is "
                "scored whole. Give its folder."
            )

    def alarm_threshold(self, conditions: Conditions | None = None, seed: int = 0) -> float:
        """The score that clean validation images pass once in twenty."""
        if self._given_threshold is not None:
            return self._given_threshold
        self.require_validation()
        clean = Treatment(conditions=conditions, seed=seed)
        found = self._detections(self._setup, "validation", clean, "Setting the alarm's threshold")
        scores = np.sort(Detections.join(found).scores)[::-1]
        allowed = len(found) // CLEAN_IMAGES_AN_ALARM
        return float(np.nextafter(scores[allowed], np.float32(1))) if len(scores) > allowed else SCORE_FLOOR

    def score(self, part: str, treatment: Treatment, on: EvaluationSetup | None = None) -> PatchFinding:
        """How well it finds the patch in a part's scenes. `on` is a setup with other scenes."""
        setup = on or self._setup
        alarm = self.alarm_threshold(treatment.conditions, treatment.seed)
        best = self.opened.card.threshold if self.opened.card else alarm
        found = self._detections(setup, part, treatment, f"Looking for patches with {self.opened.name}")
        clean = self._detections(setup, part, treatment.unpatched, f"Clean scenes for {self.opened.name}")
        scenes = [
            _with_copies_as_truth(each, treatment) for each in setup.part(part, treatment.conditions).scenes
        ]
        resampling = Resampling([scene.source for scene in scenes], np.random.default_rng(treatment.seed))
        copies = np.array([len(scene.truth) for scene in scenes])

        def counts(threshold: float, iou: float) -> _Counts:
            judged = judge_all(scenes, found, threshold, iou)
            hits = [each.correct.sum() for each in judged]
            return _Counts(np.array(hits), np.array([len(each.found) for each in judged]))

        def f1(iou: float) -> np.ndarray:
            hits, claims = counts(best, iou)
            return resampling.ratio(2 * hits, copies + claims)

        figures = {
            "found": resampling.ratio(counts(alarm, _LOOSE_IOU).hits, copies),
            "f1_50": f1(0.5),
            "f1_25": f1(_LOOSE_IOU),
            "clean_alarms": resampling.ratio([len(each.above(alarm)) for each in clean], np.ones(len(clean))),
        }
        total = int(copies.sum())
        summary = resampling.summary(figures, {"found": total})
        return PatchFinding(**summary, threshold=best, alarm_threshold=alarm, copies=total)

    def _detections(
        self, setup: EvaluationSetup, part: str, treatment: Treatment, title: str
    ) -> list[Detections]:
        return self._observer.detections(setup.part(part, treatment.conditions), treatment, title, setup.run)


def _with_copies_as_truth(scene: Scene, treatment: Treatment) -> Scene:
    boxes = treatment.poses(scene).boxes
    return replace(scene, truth=Detections.of(boxes, np.zeros(len(boxes))), ignored=Detections.empty())
