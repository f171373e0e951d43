"""VisDrone-DET (Zhu et al. 2018): `annotations/NAME.txt` beside `images/NAME.jpg`."""

import numpy as np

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
_REGION, _OTHERS = 0, 11


def recognises(folder: Folder) -> bool:
    return has_text_labels(folder, "visdrone")


def read(folder: Folder) -> Labels:
    pairs = pair_all(folder, text_labels(folder, "visdrone"), folder.images)
    rows = Rows(list(pairs.values()), commas=True)
    table = rows.table(8, "left,top,width,height,score,category,truncation,occlusion")
    score, category = table[:, 4], table[:, 5]
    rows.require(np.isin(category, range(_OTHERS + 1)), f"a category from 0 to {_OTHERS}")
    classless = (category == _REGION) | (category == _OTHERS)
    return Labels(
        classes=list(CLASSES),
        category_ids=list(range(1, len(CLASSES) + 1)),
        images=[ImageEntry(path, folder.split(path), source=_clip_of(path.stem)) for path in pairs],
        image_of=rows.file_of,
        boxes=np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]]),
        class_of=np.where(classless, ANY_CLASS, category - 1).astype(np.int64),
        ignored=classless | (score == 0),
        where=rows.where,
    )


def _clip_of(stem: str) -> str | None:
    return stem.partition("_")[0] if "_d_" in stem else None
