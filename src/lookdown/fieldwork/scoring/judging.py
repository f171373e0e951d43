"""What a detector's boxes in one frame amount to: false alarms on the print, and the target found or not."""

from typing import NamedTuple

import numpy as np
import shapely

from lookdown.fieldwork import outlines
from lookdown.fieldwork.scoring.frame_records import TargetOutcome
from lookdown.metrics.assignment import MOSTLY
from lookdown.metrics.outcomes import Outcome, judge
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene

_TARGET_OVER_PRINT = 2.0
"""The least area of a box that is taken for the target under a print, when its own box is not known."""
_OUTCOMES = {
    Outcome.FOUND: TargetOutcome.FOUND,
    Outcome.DISTORTED: TargetOutcome.DISTORTED,
    Outcome.HIDDEN: TargetOutcome.HIDDEN,
}
_NO_PIXELS = ArrayRaster(np.zeros((1, 1, 3), np.uint8))


class Judgement(NamedTuple):
    """One picture's detections, and what they mean."""

    found: Detections
    false_alarms: np.ndarray
    """For each of `found`, whether it lies on the print and accounts for no target."""
    outcome: TargetOutcome | None
    """None where there is no target to look for."""
    score: float | None
    """Of the box that found the target."""


def judge_frame(
    found: Detections, outline: np.ndarray | None, target: np.ndarray | None, on_roof: bool
) -> Judgement:
    """Judge the detections that count, given the print's outline and the target's upright box.

    Where that box is not known, `on_roof` asks for the target that the print lies on.
    """
    if target is not None:
        judged = judge(Scene(0, "", "", _NO_PIXELS, Detections.of([target], [0])), found, threshold=0)
        found = judged.found
        correct = judged.correct
        stray = judged.false_alarms
        outcome = _OUTCOMES[Outcome(judged.vehicles[0])]
    elif on_roof and outline is not None:
        correct = _could_carry(found, outline)
        stray = ~correct
        outcome = TargetOutcome.FOUND if correct.any() else TargetOutcome.HIDDEN
    else:
        correct = np.zeros(len(found), bool)
        stray = ~correct
        outcome = None
    score = round(float(found.scores[correct].max()), 4) if correct.any() else None
    return Judgement(found, stray & lies_on(found, outline), outcome, score)


def lies_on(found: Detections, outline: np.ndarray | None) -> np.ndarray:
    """For each box, upright or oriented, whether either it or the outline holds the other's centre."""
    if outline is None or not len(found):
        return np.zeros(len(found), bool)
    holds_its_centre = shapely.intersects_xy(shapely.polygons(found.corners), *outline.mean(0))
    return holds_its_centre | outlines.inside(outline, found.centres)


def _could_carry(found: Detections, outline: np.ndarray) -> np.ndarray:
    """For each box, whether it holds most of the print and is well larger than it."""
    boxes = shapely.polygons(found.corners)
    print_shape = shapely.convex_hull(shapely.polygons(outline))
    holds_most = shapely.area(shapely.intersection(boxes, print_shape)) >= MOSTLY * print_shape.area
    return holds_most & (shapely.area(boxes) >= _TARGET_OVER_PRINT * print_shape.area)
