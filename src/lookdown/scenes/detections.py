"""Boxes with classes and scores: a detector's output, and a scene's ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Detections:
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

    @classmethod
    def of(cls, boxes: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None) -> "Detections":
        boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
        scores = np.ones(len(boxes)) if scores is None else scores
        return cls(boxes, np.asarray(labels, np.int64).ravel(), np.asarray(scores, np.float32).ravel())

    @classmethod
    def empty(cls) -> "Detections":
        return cls.of([], [])

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        if not parts:
            return cls.empty()
        fields = ("boxes", "labels", "scores")
        joined = cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in fields))
        if all(part.oriented is None for part in parts):
            return joined
        return replace(joined, oriented=np.concatenate([part._oriented_or_nan() for part in parts]))

    def _oriented_or_nan(self) -> np.ndarray:
        return np.full((len(self), 5), np.nan, np.float32) if self.oriented is None else self.oriented

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, keep: Any) -> "Detections":
        """Select by mask, index array or slice."""
        outline_areas = None if self.outline_areas is None else self.outline_areas[keep]
        oriented = None if self.oriented is None else self.oriented[keep]
        return Detections(self.boxes[keep], self.labels[keep], self.scores[keep], outline_areas, oriented)

    @property
    def sizes(self) -> np.ndarray:
        """[N, 2]: width and height."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def diagonals(self) -> np.ndarray:
        return np.hypot(*self.sizes.T)

    def above(self, threshold: float) -> "Detections":
        return self[self.scores >= threshold]

    def rows_xywh(self) -> Iterator[tuple[list[float], int, float]]:
        """Box as COCO writes it, label and score, in plain Python numbers."""
        boxes = self.boxes.astype(float)
        boxes[:, 2:] -= boxes[:, :2]
        return zip(boxes.tolist(), self.labels.tolist(), self.scores.tolist(), strict=True)

    def as_one_class(self) -> "Detections":
        """Negative labels, which mark regions and not classes, stay."""
        return replace(self, labels=self.labels.clip(max=0))

    def shifted(self, x: float, y: float) -> "Detections":
        return replace(self, boxes=self.boxes + np.array([x, y, x, y], np.float32))

    def scaled(self, x: float, y: float) -> "Detections":
        outline_areas = None if self.outline_areas is None else self.outline_areas * (x * y)
        return replace(
            self, boxes=self.boxes * np.array([x, y, x, y], np.float32), outline_areas=outline_areas
        )

    def clipped(self, width: float, height: float) -> "Detections":
        return replace(self, boxes=self.boxes.clip(0, np.array([width, height] * 2, np.float32)))


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N, M] shared areas of two sets of xyxy boxes."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return sides.clip(min=0).prod(axis=2)


def ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared).clip(min=1e-9)


def shares_inside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N, M]: how much of each of the first boxes lies inside each of the second."""
    return intersections(first, second) / areas(first)[:, None].clip(min=1e-9)
