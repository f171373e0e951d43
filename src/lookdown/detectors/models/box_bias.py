"""The steady offset between a data set's boxes and its vehicles.

Labels are often a pixel off in one direction, from how a tool counted. Flipped training crops average
that away, so the model cannot learn it; and on a small vehicle a pixel is a tenth of the overlap.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from lookdown.metrics.outcomes import MATCH_IOU
from lookdown.scenes.detections import Detections, ious
from lookdown.scenes.scene import Scene

_MIN_MATCHES = 30


def edge_residuals(scenes: Sequence[Scene], found: Iterable[Detections]) -> np.ndarray:
    """The median of truth less prediction for x0, y0, x1 and y1. Zero while few vehicles are found."""
    residuals = [np.zeros((0, 4), np.float32)]
    for scene, detections in zip(scenes, found, strict=True):
        if len(detections):
            fitting = (ious(scene.truth.boxes, detections.boxes) >= MATCH_IOU) * detections.scores
            residuals.append((scene.truth.boxes - detections.boxes[fitting.argmax(1)])[fitting.any(1)])
    matched = np.vstack(residuals)
    return np.median(matched, axis=0) if len(matched) >= _MIN_MATCHES else np.zeros(4, np.float32)
