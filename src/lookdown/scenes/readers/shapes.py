"""A table of labels built one shape at a time, for formats that are trees and not rows."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.labels import ImageEntry, Labels, classes_by_name, grouped_polygons


class Shape(NamedTuple):
    """One labelled object."""

    where: str
    class_name: str
    box: list[float]
    """x0, y0, x1, y1 in pixels, before any rotation."""
    rotation_deg: float = math.nan
    """Clockwise about the box's centre. NaN where the label does not say."""
    outline: list[float] | None = None
    """x, y, x, y and so on, in pixels."""
    ignored: bool = False

    @classmethod
    def around(cls, where: str, class_name: str, outline: list[float]) -> Shape:
        """The shape of a polygon, with the upright box around it."""
        xs, ys = outline[0::2], outline[1::2]
        return cls(where, class_name, [min(xs), min(ys), max(xs), max(ys)], outline=outline)


class ShapeTable:
    """Collects images and their shapes."""

    def __init__(self) -> None:
        self._images: list[ImageEntry] = []
        self._shapes: list[Shape] = []
        self._image_of: list[int] = []
        self._skipped: list[Skipped] = []

    def add(self, image: ImageEntry, shapes: list[Shape]) -> None:
        """Add an image with all its shapes."""
        self._image_of += [len(self._images)] * len(shapes)
        self._images.append(image)
        self._shapes += shapes

    def skip(self, where: str, reason: str) -> None:
        """Report something that is left out."""
        self._skipped.append(Skipped(where, reason))

    def labels(self, files: list[Path]) -> Labels:
        """The finished table. `files` are the label files that were read."""
        shapes = self._shapes
        classes, category_ids, class_of = classes_by_name([shape.class_name for shape in shapes])
        return Labels(
            classes=classes,
            category_ids=category_ids,
            images=self._images,
            image_of=np.array(self._image_of, np.int64),
            boxes=np.array([shape.box for shape in shapes], float).reshape(-1, 4),
            class_of=class_of,
            where=lambda row: shapes[row].where,
            ignored=np.array([shape.ignored for shape in shapes], bool),
            rotations_deg=np.array([shape.rotation_deg for shape in shapes], float),
            polygons=grouped_polygons({row: each.outline for row, each in enumerate(shapes) if each.outline}),
            skipped=self._skipped,
            accounted_for=set(files),
        )
