"""A plain folder of images."""

import numpy as np

from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels

_LABEL_SUFFIXES = (".txt", ".xml", ".json", ".jsonl", ".geojson", ".csv", ".shp", ".gpkg", ".tfrecord")


def possible_labels(folder: Folder) -> list[str]:
    return [str(path) for path in folder.annotations(*_LABEL_SUFFIXES)]


def recognises(folder: Folder) -> bool:
    return not folder.only and bool(folder.images) and not possible_labels(folder)


def read(folder: Folder) -> Labels:
    images = [ImageEntry(path, folder.split(path)) for path in folder.images]
    nothing = np.zeros(0, np.int64)
    return Labels([], [], images, nothing, np.zeros((0, 4)), nothing, where=str)
