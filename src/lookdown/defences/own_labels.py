"""The data's labels in a detector's own classes, which is what its training losses take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookdown.detectors.inference import detect_shared
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.scenes.detections import Detections, ious
from lookdown.scenes.scene import Scene

_SAME_TARGET_IOU = 0.3


def in_own_labels(setup: EvaluationSetup, scenes: Sequence[Scene]) -> list[Scene]:
    """Where the data says less than the model knows, the model's own answers fill in, lest it forget."""
    data_labels = setup.detector.labels
    if sorted(data_labels) == list(range(len(data_labels))):
        answers = [Detections.empty()] * len(scenes)
    else:
        answers = list(detect_shared(setup.opened.model, scenes, setup.inference))
    return [
        replace(scene, truth=relabelled(scene.truth, found, data_labels, setup.threshold))
        for scene, found in zip(scenes, answers, strict=True)
    ]


def relabelled(truth: Detections, found: Detections, data_labels: np.ndarray, threshold: float) -> Detections:
    """The truth in the detector's labels, with what it has `found` of classes that the data lacks.

    `data_labels` holds the data's label for each of the detector's, or -1. Where several of the detector's
    classes are one in the data, a target takes the class of the surest box on it.
    """
    own_labels = (truth.labels[:, None] == data_labels).argmax(1)
    if len(found):
        same_place = ious(truth.boxes, found.boxes) > _SAME_TARGET_IOU
        same_class = truth.labels[:, None] == data_labels[found.labels]
        votes = np.where(same_place & same_class, found.scores, 0)
        own_labels = np.where(votes.any(1), found.labels[votes.argmax(1)], own_labels)
    unlabelled = found[data_labels[found.labels] < 0].above(threshold)
    return Detections.join([replace(truth, labels=own_labels), unlabelled])
