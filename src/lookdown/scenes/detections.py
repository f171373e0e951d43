"""Boxes with classes and scores: a detector's output, and a scene's ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookdown.scenes.oriented import (
    corners_of,
    minimum_rectangles,
    scaled_oriented,
    upright_around,
    upright_as_oriented,
    visible_parts,
)


@dataclass(frozen=True, eq=False)
class Detections:
    """The boxes in one image, each with a class and a score."""

    boxes: np.ndarray
    """float32 [N, 4]: x0, y0, x1, y1 in pixels, from the image's top left corner."""
    labels: np.ndarray
    """int64 [N]: indices into the class names of whatever made the boxes."""
    scores: np.ndarray
    """float32 [N], 0 to 1. Ground truth scores 1."""
    outline_areas: np.ndarray | None = None
    """[N] in square pixels, where a COCO file states them. They sort truth into small, medium and large."""
    oriented: np.ndarray | None = None
    """float32 [N, 5], for oriented boxes: the centre's x and y, the width and height in pixels, and the angle
    of the width's axis in radians, clockwise from the x axis as the image is seen. `boxes` still holds the
    upright box of each. A row of NaN marks a box that is only upright."""
    unmerged_labels: np.ndarray | None = None
    """[N], for truth whose classes were merged: indices into its data set's `original_classes`."""
    track_ids: np.ndarray | None = None
    """int64 [N], in labelled video: the number that each target keeps from frame to frame."""

    @classmethod
    def of(cls, boxes: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None) -> Detections:
        """From upright boxes, as x0, y0, x1, y1. Without scores, each scores 1."""
        boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
        scores = np.ones(len(boxes)) if scores is None else scores
        return cls(boxes, np.asarray(labels, np.int64).ravel(), np.asarray(scores, np.float32).ravel())

    @classmethod
    def of_oriented(
        cls, oriented: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None
    ) -> Detections:
        """From oriented boxes, as the field `oriented` holds them."""
        oriented = np.asarray(oriented, np.float32).reshape(-1, 5)
        return replace(cls.of(upright_around(oriented), labels, scores), oriented=oriented)

    @classmethod
    def of_corners(cls, corners: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None) -> Detections:
        """From the four corners of each box, as [N, 4, 2] or [N, 8]. They need not form a true rectangle."""
        corners = np.asarray(corners, np.float64).reshape(-1, 4, 2)
        upright = cls.of(np.hstack([corners.min(1), corners.max(1)]), labels, scores)
        return replace(upright, oriented=minimum_rectangles(corners))

    @classmethod
    def empty(cls) -> Detections:
        """No boxes."""
        return cls.of([], [])

    @classmethod
    def join(cls, parts: Sequence[Detections]) -> Detections:
        """All the parts' boxes, in order. Outline areas and track numbers are not kept."""
        if not parts:
            return cls.empty()
        joined = cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )
        unmerged = [part.unmerged_labels for part in parts if part.unmerged_labels is not None]
        if unmerged and sum(map(len, unmerged)) == len(joined):
            joined = replace(joined, unmerged_labels=np.concatenate(unmerged))
        if all(part.oriented is None for part in parts):
            return joined
        return replace(joined, oriented=np.concatenate([part._oriented_or_nan() for part in parts]))

    def _oriented_or_nan(self) -> np.ndarray:
        return np.full((len(self), 5), np.nan, np.float32) if self.oriented is None else self.oriented

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, keep: Any) -> Detections:
        """Select by mask, index array or slice."""
        return Detections(
            self.boxes[keep],
            self.labels[keep],
            self.scores[keep],
            None if self.outline_areas is None else self.outline_areas[keep],
            None if self.oriented is None else self.oriented[keep],
            None if self.unmerged_labels is None else self.unmerged_labels[keep],
            None if self.track_ids is None else self.track_ids[keep],
        )

    @property
    def sizes(self) -> np.ndarray:
        """[N, 2]: width and height."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def centres(self) -> np.ndarray:
        """[N, 2]: x and y of each upright box's centre."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def diagonals(self) -> np.ndarray:
        """[N]: the length of each upright box's diagonal."""
        return np.hypot(*self.sizes.T)

    @property
    def is_oriented(self) -> np.ndarray:
        """bool [N]: which boxes are oriented."""
        return np.zeros(len(self), bool) if self.oriented is None else ~np.isnan(self.oriented[:, 0])

    @property
    def rectangles(self) -> np.ndarray:
        """[N, 5]: every box as an oriented one. A box that is only upright has an angle of zero."""
        upright = upright_as_oriented(self.boxes)
        return upright if self.oriented is None else np.where(np.isnan(self.oriented), upright, self.oriented)

    @property
    def corners(self) -> np.ndarray:
        """[N, 4, 2]: the corners of each box, oriented where it is, for drawing or saving as a polygon."""
        return corners_of(self.rectangles)

    def upright(self) -> Detections:
        """The same boxes without their orientation."""
        return self if self.oriented is None else replace(self, oriented=None)

    def above(self, threshold: float) -> Detections:
        """Those that score at least `threshold`."""
        return self[self.scores >= threshold]

    def rows_xywh(self) -> Iterator[tuple[list[float], int, float]]:
        """Box as COCO writes it, label and score, in plain Python numbers."""
        boxes = self.boxes.astype(float)
        boxes[:, 2:] -= boxes[:, :2]
        return zip(boxes.tolist(), self.labels.tolist(), self.scores.tolist(), strict=True)

    def with_classes(self, labels: np.ndarray, unmerged_labels: np.ndarray | None = None) -> Detections:
        """The same boxes under other labels."""
        return Detections(
            self.boxes,
            labels,
            self.scores,
            self.outline_areas,
            self.oriented,
            unmerged_labels,
            self.track_ids,
        )

    def as_one_class(self) -> Detections:
        """Negative labels, which mark regions and not classes, stay."""
        return replace(self, labels=self.labels.clip(max=0))

    def shifted(self, x: float, y: float) -> Detections:
        """Moved right by `x` and down by `y`."""
        oriented = None if self.oriented is None else self.oriented + np.array([x, y, 0, 0, 0], np.float32)
        return replace(self, boxes=self.boxes + np.array([x, y, x, y], np.float32), oriented=oriented)

    def scaled(self, x: float, y: float) -> Detections:
        """As they lie in an image that is scaled by `x` across and `y` down."""
        return replace(
            self,
            boxes=self.boxes * np.array([x, y, x, y], np.float32),
            outline_areas=None if self.outline_areas is None else self.outline_areas * (x * y),
            oriented=None if self.oriented is None else scaled_oriented(self.oriented, x, y),
        )

    def clipped(self, width: float, height: float) -> Detections:
        """Upright boxes cut to an image. Oriented boxes stay whole, since a cut one is no rectangle."""
        return replace(self, boxes=self.boxes.clip(0, np.array([width, height] * 2, np.float32)))

    def cropped(self, width: float, height: float) -> Detections:
        """As `clipped`, but an oriented box also shrinks, at its own angle, to the part that is left."""
        inside = self.clipped(width, height)
        cut = self.is_oriented & (inside.boxes != self.boxes).any(1) & (areas(inside.boxes) > 0)
        if self.oriented is None or not cut.any():
            return inside
        oriented = self.oriented.copy()
        oriented[cut] = visible_parts(oriented[cut], width, height)
        return replace(inside, oriented=oriented)


def areas(boxes: np.ndarray) -> np.ndarray:
    """[N] areas of xyxy boxes."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N, M] shared areas of two sets of xyxy boxes."""
    across = np.minimum(first[:, 2:3], second[:, 2]) - np.maximum(first[:, 0:1], second[:, 0])
    down = np.minimum(first[:, 3:4], second[:, 3]) - np.maximum(first[:, 1:2], second[:, 1])
    return np.maximum(across, 0) * np.maximum(down, 0)


def ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N, M] intersection over union of two sets of xyxy boxes."""
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared).clip(min=1e-9)


def shares_inside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N, M]: how much of each of the first boxes lies inside each of the second."""
    return intersections(first, second) / areas(first)[:, None].clip(min=1e-9)


def covered_shares(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """[N]: how much of each xyxy box lies under the regions. Ground under two regions counts once."""
    if not len(regions):
        return np.zeros(len(boxes))
    # The regions' edges cut the image into cells, each of which is wholly covered or wholly clear.
    xs, ys = np.unique(regions[:, ::2]), np.unique(regions[:, 1::2])
    in_column = (regions[:, 0:1] <= xs[:-1]) & (xs[1:] <= regions[:, 2:3])
    in_row = (regions[:, 1:2] <= ys[:-1]) & (ys[1:] <= regions[:, 3:4])
    covered = in_row.T @ in_column
    boxes = boxes.astype(np.float64)
    widths = np.diff(xs.clip(boxes[:, 0:1], boxes[:, 2:3]))
    heights = np.diff(ys.clip(boxes[:, 1:2], boxes[:, 3:4]))
    return ((heights @ covered) * widths).sum(1) / areas(boxes).clip(min=1e-9)
