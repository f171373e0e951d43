"""A plain folder of images."""

from pathlib import Path

import numpy as np

from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.unread import LABEL_SUFFIXES


def possible_labels(folder: Folder) -> list[Path]:
    """The files that could hold labels, in some format."""
    return folder.annotations(*LABEL_SUFFIXES)


def recognises(folder: Folder) -> bool:
    """A folder that might hold labels is not taken for unlabelled, as that would score the wrong thing."""
    return not folder.only and not possible_labels(folder) and bool(folder.images)


def read(folder: Folder) -> Labels:
    """Every image, and no boxes."""
    images = [ImageEntry(path, folder.split(path)) for path in folder.images]
    return Labels(
        classes=[],
        category_ids=[],
        images=images,
        image_of=np.zeros(0, np.int64),
        boxes=np.zeros((0, 4)),
        class_of=np.zeros(0, np.int64),
        where=str,
    )
