"""DOTA (Xia et al. 2018): `labelTxt/NAME.txt`."""

import re

import numpy as np

from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels, Polygons, classes_by_name, hulls, stated_gsd_m
from lookdown.scenes.readers.pairing import pair_all
from lookdown.scenes.readers.rows import Rows, has_text_labels, text_labels
from lookdown.scenes.readers.yolo_layout import DescribedFolder

_HEADER = re.compile(r"(?P<key>imagesource|gsd|acquisition dates?)\s*:(?P<value>.*)", re.I)
_OBJECT = re.compile(r"(?P<corners>(?:\S+\s+){8})(?P<name>[^\W\d].*?)(?:\s+(?P<difficult>\d))?")
_EXPECTED = "8 coordinates, a class name and perhaps a difficult flag"


def recognises(folder: Folder) -> bool:
    """Whether any text files hold DOTA's rows."""
    return has_text_labels(folder, "dota")


def read(folder: Folder) -> Labels:
    """Roboflow exports this layout with a `data.yaml`, which then says what the splits are."""
    label_of = pair_all(folder, text_labels(folder, "dota"), folder.images)
    declared = folder.splits if isinstance(folder, DescribedFolder) else {}
    images = [
        ImageEntry(path, declared.get(path) or folder.split(path), source=_scene_of(path.stem))
        for path in label_of
        if path in declared or not declared
    ]
    rows = Rows([label_of[image.path] for image in images])
    objects = {}
    for row, line in enumerate(rows.lines):
        if line[0].isalpha() and (header := _HEADER.fullmatch(line)):
            if header["key"].lower() == "gsd":
                images[rows.file_of[row]].gsd_m = stated_gsd_m(header["value"].strip(), rows.where(row))
        elif found := _OBJECT.fullmatch(line):
            objects[row] = found
        else:
            raise rows.error(row, _EXPECTED)
    chosen = np.array(list(objects), np.int64)
    classes, ids, class_of = classes_by_name([found["name"] for found in objects.values()])
    corners = rows.table(8, _EXPECTED, chosen, [found["corners"] for found in objects.values()])
    labels = Labels(
        classes=classes,
        category_ids=ids,
        images=images,
        image_of=rows.file_of[chosen],
        boxes=hulls(corners),
        class_of=class_of,
        ignored=np.array([found["difficult"] not in (None, "0") for found in objects.values()], bool),
        where=lambda box: rows.where(chosen[box]),
        polygons=[Polygons(np.arange(len(corners)), corners, are_boxes=True)],
        accounted_for=set(label_of.values()),
    )
    if isinstance(folder, DescribedFolder):
        folder.report(labels, label_of)
    return labels


def _scene_of(stem: str) -> str | None:
    """The devkit names its tiles `P0001__1__0___824`."""
    scene = stem.partition("__")[0]
    return scene if re.fullmatch(r"P\d+", scene) else None
