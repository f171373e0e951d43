"""VisDrone-DET (Zhu et al. 2018): `annotations/NAME.txt` beside `images/NAME.jpg`."""

from typing import NamedTuple

import numpy as np

from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.pairing import pair_all
from lookdown.scenes.readers.rows import Rows, has_text_labels, text_labels
from lookdown.scenes.scene import ANY_CLASS

CLASSES = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)
_REGION = 0
_OTHERS = 11


class Categories(NamedTuple):
    """What the score and category columns say of each row."""

    class_of: np.ndarray
    ignored: np.ndarray
    scored: np.ndarray
    """False for the rows to leave out."""
    skipped: list[Skipped]


def recognises(folder: Folder) -> bool:
    """Whether any text files hold VisDrone's rows."""
    return has_text_labels(folder, "visdrone")


def read(folder: Folder) -> Labels:
    """Every label file must have its image."""
    label_of = pair_all(folder, text_labels(folder, "visdrone"), folder.images)
    rows = Rows(list(label_of.values()), commas=True)
    table = rows.table(8, "left,top,width,height,score,category,truncation,occlusion")
    boxes = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]])
    categories = classes_of(rows, score=table[:, 4], category=table[:, 5])
    kept = np.flatnonzero(categories.scored)
    return Labels(
        classes=list(CLASSES),
        category_ids=list(range(1, len(CLASSES) + 1)),
        images=[ImageEntry(path, folder.split(path), source=_clip_of(path.stem)) for path in label_of],
        image_of=rows.file_of[kept],
        boxes=boxes[kept],
        class_of=categories.class_of[kept],
        ignored=categories.ignored[kept],
        where=lambda box: rows.where(kept[box]),
        skipped=categories.skipped,
        accounted_for=set(label_of.values()),
    )


def classes_of(rows: Rows, score: np.ndarray, category: np.ndarray) -> Categories:
    """As in VisDrone's toolkit, only category 0 masks the ground, and "others" is not scored."""
    rows.require(np.isin(category, range(_OTHERS + 1)), f"a category from 0 to {_OTHERS}")
    is_region = category == _REGION
    others = np.flatnonzero(category == _OTHERS).tolist()
    return Categories(
        class_of=np.where(is_region, ANY_CLASS, category - 1).astype(np.int64),
        ignored=is_region | (score == 0),
        scored=category != _OTHERS,
        skipped=[Skipped(rows.where(row), "VisDrone does not score its class 'others'") for row in others],
    )


def _clip_of(stem: str) -> str | None:
    """Frames are named `0000364_01765_d_0000782`, with the clip's number first."""
    return stem.partition("_")[0] if "_d_" in stem else None
