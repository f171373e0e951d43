"""Rows of `class cx cy w h`, or of a class and a polygon, in shares of the image's size."""

from pathlib import Path

import numpy as np

from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.labels import ImageEntry, Labels, hulls
from lookdown.scenes.readers.rows import Rows

_EXPECTED = "`class cx cy w h`, or a class and at least 3 corners"
_MAX_SHARE = 2  # Boxes overhang the edge a little; beyond this, the numbers are pixels.


def read_rows(
    images: list[ImageEntry],
    pairs: dict[Path, Path],
    orphans: list[Path],
    names: dict[int, str] | None,
    named_by: str,
    keypoints: bool = False,
) -> Labels:
    """An image with no label file is background. Without `names`, classes go by their numbers."""
    labelled = [number for number, image in enumerate(images) if image.path in pairs]
    rows = Rows([pairs[images[number].path] for number in labelled])
    ids, boxes = _parse(rows, keypoints)
    rows.require((ids >= 0) & (ids < 2**31) & (ids == ids.round()), "a whole class number from 0")
    rows.require((abs(boxes) <= _MAX_SHARE).all(axis=1), "shares of the image's size from 0 to 1, not pixels")
    names = names or {id: str(id) for id in np.unique(ids).astype(int).tolist()}
    known = sorted(names)
    span = f"{min(known, default=0)} to {max(known, default=0)}"
    rows.require(np.isin(ids, known), f"a class from {span}, as in {named_by}")
    return Labels(
        classes=[names[id] for id in known],
        category_ids=known,
        images=images,
        image_of=np.array(labelled, np.int64)[rows.file_of],
        boxes=boxes,
        class_of=np.searchsorted(known, ids),
        where=rows.where,
        normalised=True,
        skipped=[Skipped(str(path), "label file has no image") for path in orphans],
    )


def _parse(rows: Rows, keypoints: bool) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array([len(line.split()) for line in rows.lines], np.int64)
    rows.require((lengths >= 5) & (keypoints | (lengths % 2 == 1)), _EXPECTED)
    ids, boxes = np.zeros(len(lengths)), np.zeros((len(lengths), 4))
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        table = rows.table(length, _EXPECTED, chosen)
        centres, halves = table[:, 1:3], table[:, 3:5] / 2
        is_box = length == 5 or keypoints
        ids[chosen] = table[:, 0]
        boxes[chosen] = np.hstack([centres - halves, centres + halves]) if is_box else hulls(table[:, 1:])
    return ids, boxes
