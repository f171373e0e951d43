"""DOTA (Xia et al. 2018): `labelTxt/NAME.txt`. Each oriented box becomes the upright box around it."""

import re

import numpy as np

from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels, classes_by_name, hulls, stated_gsd_m
from lookdown.scenes.readers.pairing import pair_all
from lookdown.scenes.readers.rows import Rows, has_text_labels, text_labels

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:(.*)", re.I)
_OBJECT = re.compile(r"((?:\S+\s+){8})([^\W\d].*?)(?:\s+(\d))?")
_EXPECTED = "8 coordinates, a class name and perhaps a difficult flag"


def recognises(folder: Folder) -> bool:
    return has_text_labels(folder, "dota")


def read(folder: Folder) -> Labels:
    pairs = pair_all(folder, text_labels(folder, "dota"), folder.images)
    images = [ImageEntry(path, folder.split(path), source=_scene_of(path.stem)) for path in pairs]
    rows = Rows(list(pairs.values()))
    objects = {}
    for row, line in enumerate(rows.lines):
        if header := _HEADER.fullmatch(line):
            if header[1].lower() == "gsd":
                images[rows.file_of[row]].gsd_m = stated_gsd_m(header[2].strip(), rows.where(row))
        elif found := _OBJECT.fullmatch(line):
            objects[row] = found
        else:
            raise rows.error(row, _EXPECTED)
    chosen = np.array(list(objects), np.int64)
    classes, ids, class_of = classes_by_name([found[2] for found in objects.values()])
    corners = rows.table(8, _EXPECTED, chosen, [found[1] for found in objects.values()])
    return Labels(
        classes=classes,
        category_ids=ids,
        images=images,
        image_of=rows.file_of[chosen],
        boxes=hulls(corners),
        class_of=class_of,
        ignored=np.array([found[3] not in (None, "0") for found in objects.values()], bool),
        where=lambda box: rows.where(chosen[box]),
    )


def _scene_of(stem: str) -> str | None:
    """The devkit names its tiles `P0001__1__0___824`."""
    scene = stem.partition("__")[0]
    return scene if re.fullmatch(r"P\d+", scene) else None
