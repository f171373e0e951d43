"""What became of each target, and of each detection, at one score threshold."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lookdown.metrics.assignment import MATCH_IOU, MOSTLY, Pooled, match_greedily, pooled_detections
from lookdown.metrics.assignment import outside_ignored_regions as outside_ignored_regions
from lookdown.results.pairing import BoxShapes
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene

DEFAULT_THRESHOLD = 0.25
TOUCH_IOU = 0.1


class Outcome(IntEnum):
    """What a detector made of one target."""

    FOUND = 0
    WRONG_CLASS = 1
    DISTORTED = 2
    """Some box is on the target but fits too badly to match. It has not been hidden."""
    HIDDEN = 3


class Judged(NamedTuple):
    """One scene's targets and detections, matched to each other."""

    vehicles: np.ndarray
    """An Outcome for each target."""
    found: Detections
    """The detections that count, best first: at or above the threshold, and not in a crowd."""
    correct: np.ndarray
    """For each of `found`, whether it found a target."""
    false_alarms: np.ndarray
    """For each of `found`, whether it accounts for no target at all."""


def judge(scene: Scene, found: Detections, threshold: float, match_iou: float = MATCH_IOU) -> Judged:
    """Match one scene's detections to its targets. For many scenes, `judge_all` is much quicker."""
    return judge_all([scene], [found], threshold, match_iou)[0]


def judge_all(
    scenes: Sequence[Scene], found: Sequence[Detections], threshold: float, match_iou: float = MATCH_IOU
) -> list[Judged]:
    """Match each scene's detections at or above `threshold` to its targets, the most confident first."""
    detections = pooled_detections(scenes, found)
    detections = detections.only(detections.boxes.scores >= threshold)
    truth = Pooled.of([scene.truth for scene in scenes])
    of_target, of_detection = _outcomes(detections, truth, match_iou)

    in_crowds = detections.overlaps_in_class(Pooled.of([scene.ignored for scene in scenes]))
    counts = np.ones(len(of_detection), bool)
    counts[in_crowds.first[in_crowds.shares_of_first >= MOSTLY]] = False
    counts |= of_detection == Outcome.FOUND
    detections, of_detection = detections.only(counts), of_detection[counts]

    correct = of_detection == Outcome.FOUND
    false_alarms = of_detection == Outcome.HIDDEN
    return [
        Judged(of_target[targets], detections.boxes[own], correct[own], false_alarms[own])
        for targets, own in zip(_slices(truth, len(scenes)), _slices(detections, len(scenes)), strict=True)
    ]


def _outcomes(detections: Pooled, truth: Pooled, match_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Each target's Outcome, and that of the target which each detection accounts for: HIDDEN for none."""
    pairs = detections.overlaps(truth)
    pairs = pairs[np.lexsort((pairs.second, -pairs.ious, pairs.first))]
    fits = pairs.ious >= match_iou
    same_class = detections.boxes.labels[pairs.first] == truth.boxes.labels[pairs.second]
    touches = (pairs.ious >= TOUCH_IOU) | (pairs.shares_of_first >= MOSTLY)
    # The rows are in the order of Outcome, so every find is settled before any lesser match.
    outcome, pair = np.nonzero([fits & same_class, fits, touches])
    taken = match_greedily(pairs.first[pair], pairs.second[pair], np.ones((len(pair), 1), bool))[:, 0]
    of_target = np.full(len(truth.boxes), Outcome.HIDDEN.value)
    of_detection = np.full(len(detections.boxes), Outcome.HIDDEN.value)
    of_target[pairs.second[pair[taken]]] = outcome[taken]
    of_detection[pairs.first[pair[taken]]] = outcome[taken]
    return of_target, of_detection


def _slices(pooled: Pooled, image_count: int) -> list[slice]:
    starts = np.searchsorted(pooled.images, np.arange(image_count + 1)).tolist()
    return [slice(starts[image], starts[image + 1]) for image in range(image_count)]


def best_threshold(scenes: Sequence[Scene], found: Sequence[Detections]) -> float:
    """The score cut with the best F1 over all targets, midway between the scores on either side."""
    judged = judge_all(scenes, found, 0)
    if not any(each.correct.any() for each in judged):
        return DEFAULT_THRESHOLD
    scores = np.concatenate([each.found.scores for each in judged])
    order = np.argsort(-scores, kind="stable")
    hits = np.concatenate([each.correct for each in judged])[order].cumsum()
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + sum(len(scene.truth) for scene in scenes))
    ranked = np.concatenate([scores[order], [0]])
    # A cut cannot fall between equal scores.
    best = int(np.where(ranked[:-1] > ranked[1:], f1, -1).argmax())
    return float(f"{(ranked[best] + ranked[best + 1]) / 2:.4g}")


def box_shapes(scenes: Sequence[Scene], found: Sequence[Detections]) -> BoxShapes:
    """Which side has oriented boxes. They are used in scoring only where both sides do."""
    labels = any(scene.truth.is_oriented.any() for scene in scenes)
    detector = any(each.oriented is not None for each in found)
    if labels:
        return BoxShapes.ORIENTED if detector else BoxShapes.ONLY_LABELS_ORIENTED
    return BoxShapes.ONLY_DETECTOR_ORIENTED if detector else BoxShapes.UPRIGHT
