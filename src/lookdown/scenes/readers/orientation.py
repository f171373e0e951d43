"""Oriented boxes from the rotations, corners and outlines that labels state."""

from typing import NamedTuple

import numpy as np

from lookdown.scenes.oriented import minimum_rectangles, upright_around, upright_as_oriented
from lookdown.scenes.readers.labels import Labels, hulls

_ROUNDING_PX = 0.05
_MIN_TURNED_SHARE = 0.5


class StatedBoxes(NamedTuple):
    """Every box of a data set in pixels, before clipping."""

    upright: np.ndarray
    """[N, 4] xyxy."""
    oriented: np.ndarray | None
    """[N, 5], as in `Detections.oriented`. None if no label says which way its object points."""


def stated_boxes(labels: Labels, image_sizes: np.ndarray) -> StatedBoxes:
    """The upright and oriented form of each label. `image_sizes` is [N, 2]: the size of each box's image.

    Many exports write plain boxes as four corners, or with a rotation of 0, which says nothing about a
    heading. Such a box counts as oriented only where at least half of its kind are turned.
    """
    scale = image_sizes if labels.normalised else np.ones_like(image_sizes)
    upright = labels.boxes * np.tile(scale, 2)
    if labels.rotations_deg is None and not labels.polygons:
        return StatedBoxes(upright, None)
    oriented = np.full((len(upright), 5), np.nan, np.float32)
    for polygons in labels.polygons:
        points = polygons.points.reshape(len(polygons.rows), polygons.points.shape[1] // 2, 2)
        points = points * scale[polygons.rows, None]
        around = hulls(points.reshape(len(points), 2 * points.shape[1]))
        telling = ~_is_upright_box(points, around)
        if polygons.are_boxes and _mostly(telling):
            telling[:] = True
        telling &= _fits(around, upright[polygons.rows])
        if telling.any():
            oriented[polygons.rows[telling]] = minimum_rectangles(points[telling])
    if labels.rotations_deg is not None:
        rows = np.flatnonzero(np.isfinite(labels.rotations_deg))
        turned = labels.rotations_deg[rows] % 360 != 0
        rows = rows if _mostly(turned) else rows[turned]
        rows = rows[(upright[rows, 2:] > upright[rows, :2]).all(axis=1)]
        rectangles = _rotated(upright[rows], labels.rotations_deg[rows])
        oriented[rows] = rectangles
        upright[rows] = upright_around(rectangles)
    oriented[oriented[:, 3] < _ROUNDING_PX] = np.nan  # Points on one line.
    return StatedBoxes(upright, oriented if np.isfinite(oriented).any() else None)


def _mostly(turned: np.ndarray) -> bool:
    return bool(turned.any() and turned.mean() >= _MIN_TURNED_SHARE)


def _is_upright_box(points: np.ndarray, around: np.ndarray) -> np.ndarray:
    """[M]: whether every point of each [K, 2] polygon is a corner of the upright box around it."""
    at_low_side = points - around[:, None, :2] <= _ROUNDING_PX
    at_high_side = around[:, None, 2:] - points <= _ROUNDING_PX
    return (at_low_side | at_high_side).all(axis=(1, 2))


def _fits(around: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """[M]: whether each outline lies about where its box is. One left from before a resize does not."""
    allowed = np.tile(boxes[:, 2:] - boxes[:, :2], 2) / 2
    return (abs(around - boxes) <= allowed).all(axis=1)


def _rotated(boxes: np.ndarray, rotations_deg: np.ndarray) -> np.ndarray:
    """[M, 5]: boxes turned about their centres, with the long side as the width."""
    x, y, width, height, _ = upright_as_oriented(boxes).T
    heading = np.radians(np.where(width >= height, rotations_deg, rotations_deg + 90) % 180)
    return np.stack([x, y, np.maximum(width, height), np.minimum(width, height), heading], axis=1)
