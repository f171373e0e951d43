"""What became of each vehicle, and of each detection, at one score threshold."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lookdown.scenes.detections import Detections, ious, shares_inside
from lookdown.scenes.scene import ANY_CLASS, Scene

MATCH_IOU = 0.5
DEFAULT_THRESHOLD = 0.25
_TOUCH_IOU = 0.1
_MOSTLY = 0.5


class Outcome(IntEnum):
    FOUND = 0
    WRONG_CLASS = 1
    DISTORTED = 2
    """Some box is on the vehicle but fits too badly to match. It has not been hidden."""
    HIDDEN = 3


class Judged(NamedTuple):
    vehicles: np.ndarray
    """An Outcome for each vehicle."""
    found: Detections
    """The detections that count, best first: at or above the threshold, and not in a crowd."""
    correct: np.ndarray
    false_alarms: np.ndarray
    """Detections that account for no vehicle at all."""


def outside_ignored_regions(scene: Scene, found: Detections) -> Detections:
    regions = scene.ignored.boxes[scene.ignored.labels == ANY_CLASS]
    return found[shares_inside(found.boxes, regions).sum(1) < _MOSTLY] if len(regions) else found


def judge(scene: Scene, found: Detections, threshold: float, match_iou: float = MATCH_IOU) -> Judged:
    truth = scene.truth
    found = outside_ignored_regions(scene, found.above(threshold))
    found = found[np.argsort(-found.scores, kind="stable")]
    overlap = ious(found.boxes, truth.boxes)
    fits = overlap >= match_iou
    vehicles = np.full(len(truth), Outcome.HIDDEN.value)
    explains = np.full(len(found), Outcome.HIDDEN.value)

    def assign(allowed: np.ndarray, outcome: Outcome) -> None:
        for detection in np.flatnonzero(allowed.any(1) & (explains == Outcome.HIDDEN)):
            free = allowed[detection] & (vehicles == Outcome.HIDDEN)
            if free.any():
                vehicles[np.where(free, overlap[detection], -1).argmax()] = explains[detection] = outcome

    assign(fits & (found.labels[:, None] == truth.labels), Outcome.FOUND)
    assign(fits, Outcome.WRONG_CLASS)
    assign((overlap >= _TOUCH_IOU) | (shares_inside(found.boxes, truth.boxes) >= _MOSTLY), Outcome.DISTORTED)
    in_crowd = shares_inside(found.boxes, scene.ignored.boxes) >= _MOSTLY
    in_crowd &= found.labels[:, None] == scene.ignored.labels
    counts = (explains == Outcome.FOUND) | ~in_crowd.any(1)
    explains = explains[counts]
    return Judged(vehicles, found[counts], explains == Outcome.FOUND, explains == Outcome.HIDDEN)


def best_threshold(scenes: Sequence[Scene], found: Sequence[Detections]) -> float:
    """The score cut with the best F1 over all vehicles, midway between the scores on either side."""
    judged = [judge(scene, detections, 0) for scene, detections in zip(scenes, found, strict=True)]
    if not any(each.correct.any() for each in judged):
        return DEFAULT_THRESHOLD
    scores = np.concatenate([each.found.scores for each in judged])
    order = np.argsort(-scores, kind="stable")
    hits = np.concatenate([each.correct for each in judged])[order].cumsum()
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + sum(len(scene.truth) for scene in scenes))
    ranked = np.append(scores[order], 0)
    # A cut cannot fall between equal scores.
    best = int(np.where(ranked[:-1] > ranked[1:], f1, -1).argmax())
    return float(f"{(ranked[best] + ranked[best + 1]) / 2:.4g}")
