"""Rows of `class cx cy w h`, or of a class and a polygon, in shares of the image's size."""

from typing import NamedTuple

import numpy as np

from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.labels import ImageEntry, Labels, Polygons, hulls
from lookdown.scenes.readers.pairing import Paired
from lookdown.scenes.readers.rows import Rows

_EXPECTED = "`class cx cy w h`, or a class and at least 3 corners"
_ORIENTED_ROW_LENGTH = 9  # A class and four corners.
_MAX_SHARE = 2  # Boxes overhang the edge a little; beyond this, the numbers are pixels.


class ClassNames(NamedTuple):
    """The name of each class number, and where the names come from, for messages."""

    by_number: dict[int, str]
    named_by: str


def read_rows(
    images: list[ImageEntry], paired: Paired, class_names: ClassNames | None, keypoints: bool = False
) -> Labels:
    """An image with no label file is background. Without names, classes go by their numbers."""
    labelled = [number for number, image in enumerate(images) if image.path in paired.label_of]
    rows = Rows([paired.label_of[images[number].path] for number in labelled])
    ids, boxes, polygons = _parse(rows, keypoints)
    rows.require((ids >= 0) & (ids < 2**31) & (ids == ids.round()), "a whole class number from 0")
    rows.require((abs(boxes) <= _MAX_SHARE).all(axis=1), "shares of the image's size from 0 to 1, not pixels")
    if class_names:
        names = class_names.by_number
        expected = f"a class from {min(names)} to {max(names)}, as in {class_names.named_by}"
        rows.require(np.isin(ids, list(names)), expected)
    else:
        names = {id: str(id) for id in np.unique(ids).astype(int).tolist()}
    known = sorted(names)
    return Labels(
        classes=[names[id] for id in known],
        category_ids=known,
        images=images,
        image_of=np.array(labelled, np.int64)[rows.file_of],
        boxes=boxes,
        class_of=np.searchsorted(known, ids),
        where=rows.where,
        polygons=polygons,
        normalised=True,
        skipped=[Skipped(str(path), "label file has no image") for path in paired.orphans],
        accounted_for={*paired.label_of.values(), *paired.orphans},
    )


def _parse(rows: Rows, keypoints: bool) -> tuple[np.ndarray, np.ndarray, list[Polygons]]:
    """Each row's class number and upright box, and the polygons of the rows that have one."""
    lengths = np.array([len(line.split()) for line in rows.lines], np.int64)
    rows.require((lengths >= 5) & (keypoints | (lengths % 2 == 1)), _EXPECTED)
    ids = np.zeros(len(lengths))
    boxes = np.zeros((len(lengths), 4))
    polygons = []
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        table = rows.table(length, _EXPECTED, chosen)
        ids[chosen] = table[:, 0]
        if length == 5 or keypoints:
            centres = table[:, 1:3]
            half_sizes = table[:, 3:5] / 2
            boxes[chosen] = np.hstack([centres - half_sizes, centres + half_sizes])
        else:
            boxes[chosen] = hulls(table[:, 1:])
            polygons.append(Polygons(chosen, table[:, 1:], are_boxes=length == _ORIENTED_ROW_LENGTH))
    return ids, boxes, polygons
