"""How well a patch detector finds the copies of a patch."""

from dataclasses import replace
from typing import Any

import numpy as np

from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import SCORE_FLOOR
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.intervals import Resampling
from lookdown.metrics.outcomes import judge
from lookdown.physics.conditions import Conditions
from lookdown.scenes.detections import Detections
from lookdown.scenes.selection import Selection

PATCH = "patch"
CLEAN_IMAGES_AN_ALARM = 20
_LOOSE_IOU = 0.25
"""A patch is a few pixels across, and a box one pixel off would miss at 0.5."""


class PatchFinder:
    """A patch detector, on the scenes of a vehicle detector's bench."""

    def __init__(
        self, opened: OpenDetector, setup: EvaluationSetup, alarm_threshold: float | None = None
    ) -> None:
        self.opened, self._vehicles, self._given = opened, setup, alarm_threshold
        matched = Matched(opened.model, [PATCH], [0] * len(opened.model.classes))
        self._setup = EvaluationSetup(
            opened, matched, setup.data, setup.inference, setup.parts, run=setup.run
        )

    def require_validation(self) -> None:
        if "validation" not in self._vehicles.parts:
            raise LookdownError(
                f"{self.opened.name}'s alarm is set on validation scenes, and {self._vehicles.data.name} is "
                "scored whole. Give its folder."
            )

    def alarm_threshold(self, conditions: Conditions | None = None, seed: int = 0) -> float:
        """The score that clean validation images pass once in twenty."""
        if self._given is not None:
            return self._given
        self.require_validation()
        scenes = self._vehicles.filmed(self._vehicles.part("validation"), conditions)
        found = self._setup.observe(
            scenes, Treatment(None, 1, conditions, seed), "Setting the alarm's threshold"
        )
        scores = np.sort(Detections.join(found).scores)[::-1]
        allowed = len(found) // CLEAN_IMAGES_AN_ALARM
        return float(np.nextafter(scores[allowed], np.float32(1))) if len(scores) > allowed else SCORE_FLOOR

    def score(self, selection: Selection, treatment: Treatment) -> dict[str, Any]:
        """JSON: `f1_50`, `f1_25`, the share of copies `found` by the alarm, and `clean_alarms` an image."""
        alarm = self.alarm_threshold(treatment.conditions, treatment.seed)
        best = self.opened.card["threshold"] if self.opened.card else alarm
        found = self._setup.observe(selection, treatment, f"Looking for patches with {self.opened.name}")
        clean = self._setup.observe(selection, treatment.unpatched, f"Clean scenes for {self.opened.name}")
        boxes = (treatment.poses(scene).boxes for scene in selection.scenes)
        scenes = [
            replace(scene, truth=Detections.of(each, np.zeros(len(each))), ignored=Detections.empty())
            for scene, each in zip(selection.scenes, boxes, strict=True)
        ]
        resampling = Resampling([scene.source for scene in scenes], np.random.default_rng(treatment.seed))
        copies = np.array([len(scene.truth) for scene in scenes])

        def hits_and_claims(threshold: float, iou: float) -> np.ndarray:
            judged = [judge(scene, each, threshold, iou) for scene, each in zip(scenes, found, strict=True)]
            return np.array([(each.correct.sum(), len(each.found)) for each in judged]).T

        figures = {"found": resampling.ratio(hits_and_claims(alarm, _LOOSE_IOU)[0], copies)}
        for name, iou in (("f1_50", 0.5), ("f1_25", _LOOSE_IOU)):
            hits, claims = hits_and_claims(best, iou)
            figures[name] = resampling.ratio(2 * hits, copies + claims)
        figures["clean_alarms"] = resampling.ratio(
            [len(each.above(alarm)) for each in clean], np.ones(len(clean))
        )
        summary = resampling.summary(figures, {"found": int(copies.sum())})
        return summary | {"threshold": best, "alarm_threshold": alarm, "copies": int(copies.sum())}
