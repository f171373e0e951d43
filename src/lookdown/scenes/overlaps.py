"""Which boxes overlap, and by how much. Only pairs that touch are listed, so crowded scenes stay cheap."""

from dataclasses import dataclass

import numpy as np

from lookdown.scenes.detections import Detections, areas
from lookdown.scenes.oriented import oriented_intersections, upright_around

_BOXES_AT_ONCE = 4096
_TINY_AREA = 1e-9


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Pairs of boxes that share some area. Each array has an entry for each pair."""

    first: np.ndarray
    """The index of the pair's box in the first set."""
    second: np.ndarray
    shared_area: np.ndarray
    first_area: np.ndarray
    second_area: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, keep: np.ndarray) -> Overlaps:
        """Select pairs by mask or index array."""
        return Overlaps(
            self.first[keep],
            self.second[keep],
            self.shared_area[keep],
            self.first_area[keep],
            self.second_area[keep],
        )

    @property
    def ious(self) -> np.ndarray:
        """Intersection over union."""
        union = self.first_area + self.second_area - self.shared_area
        return self.shared_area / np.maximum(union, _TINY_AREA)

    @property
    def shares_of_first(self) -> np.ndarray:
        """How much of the first box lies inside the second."""
        return self.shared_area / np.maximum(self.first_area, _TINY_AREA)


def overlaps(
    first: Detections,
    second: Detections,
    first_images: np.ndarray | None = None,
    second_images: np.ndarray | None = None,
) -> Overlaps:
    """The pairs that overlap. Two oriented boxes are measured as they lie, and any other pair upright.

    To do many images in one call, join their boxes and give the number of each box's image.
    """
    if not len(first) or not len(second):
        indices, sizes = np.zeros(0, int), np.zeros(0)
        return Overlaps(indices, indices, sizes, sizes, sizes)
    both_oriented = first.oriented is not None and second.oriented is not None
    first_bounds, second_bounds = _bounds(first, both_oriented), _bounds(second, both_oriented)
    if first_images is not None and second_images is not None:
        # Laid side by side, the images can be swept as one.
        span = np.ptp(np.concatenate([first_bounds, second_bounds])) + 1
        first_bounds[:, ::2] += span * first_images[:, None]
        second_bounds[:, ::2] += span * second_images[:, None]
    rows, columns = _touching(first_bounds, second_bounds)

    a, b = first.boxes[rows].astype(np.float64), second.boxes[columns].astype(np.float64)
    sides = np.maximum(np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]), 0)
    shared, first_area, second_area = sides[:, 0] * sides[:, 1], areas(a), areas(b)
    if both_oriented:
        turned = np.flatnonzero(first.is_oriented[rows] & second.is_oriented[columns])
        a = first.rectangles[rows[turned]].astype(np.float64)
        b = second.rectangles[columns[turned]].astype(np.float64)
        shared[turned] = oriented_intersections(a, b)
        first_area[turned] = a[:, 2] * a[:, 3]
        second_area[turned] = b[:, 2] * b[:, 3]
    return Overlaps(rows, columns, shared, first_area, second_area)[shared > _TINY_AREA]


def _bounds(boxes: Detections, oriented: bool) -> np.ndarray:
    """[N, 4] upright boxes that hold whichever shape may be measured."""
    upright = boxes.boxes.astype(np.float64)
    if not oriented:
        return upright
    around = upright_around(boxes.rectangles)
    return np.hstack([np.minimum(upright, around)[:, :2], np.maximum(upright, around)[:, 2:]])


def _touching(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the pairs of xyxy boxes that touch, by a sweep from left to right."""
    order = np.argsort(second[:, 0])
    left, top, right, bottom = second[order].T
    starts = np.searchsorted(np.maximum.accumulate(right), first[:, 0], side="right")
    counts = np.maximum(np.searchsorted(left, first[:, 2]) - starts, 0)
    all_rows, all_columns = [], []
    for begin in range(0, len(first), _BOXES_AT_ONCE):
        part = slice(begin, begin + _BOXES_AT_ONCE)
        rows = np.repeat(np.arange(len(first))[part], counts[part])
        places_before = np.cumsum(counts[part]) - counts[part]
        columns = np.arange(len(rows)) + np.repeat(starts[part] - places_before, counts[part])
        touch = (top[columns] < first[rows, 3]) & (bottom[columns] > first[rows, 1])
        touch &= right[columns] > first[rows, 0]
        all_rows.append(rows[touch])
        all_columns.append(order[columns[touch]])
    return np.concatenate(all_rows), np.concatenate(all_columns)
