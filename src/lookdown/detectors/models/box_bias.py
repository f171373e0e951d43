"""The steady offset between a data set's boxes and its targets.

Labels are often a pixel off in one direction, from how a tool counted. Flipped training crops average
that away, so the model cannot learn it; and on a small target a pixel is a tenth of the overlap.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from lookdown.detectors.models.dense import Dense
from lookdown.detectors.models.faster_rcnn import FasterRcnnLite
from lookdown.metrics.outcomes import MATCH_IOU
from lookdown.scenes.detections import Detections, ious
from lookdown.scenes.scene import Scene

_MIN_MATCHES = 30


def box_bias_of(model: object) -> Tensor | None:
    """The offset [4] that the model adds to its boxes. Only our two small models have one."""
    return model.box_bias if isinstance(model, Dense | FasterRcnnLite) else None


def edge_residuals(scenes: Sequence[Scene], found: Iterable[Detections]) -> np.ndarray:
    """The median of truth less prediction for x0, y0, x1 and y1. Zero while few targets are found."""
    residuals = [np.zeros((0, 4), np.float32)]
    for scene, detections in zip(scenes, found, strict=True):
        if len(detections):
            fitting = np.where(ious(scene.truth.boxes, detections.boxes) >= MATCH_IOU, detections.scores, 0)
            residuals.append((scene.truth.boxes - detections.boxes[fitting.argmax(1)])[fitting.any(1)])
    matched = np.vstack(residuals)
    return np.median(matched, axis=0) if len(matched) >= _MIN_MATCHES else np.zeros(4, np.float32)
