"""COWC-M: overlapping tiles named `scene.x.y.jpg`, with YOLO-style rows."""

import re
from pathlib import Path

from lookdown.scenes.readers.cowc import GSD_M
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.pairing import pair
from lookdown.scenes.readers.rows import has_text_labels, text_labels
from lookdown.scenes.readers.yolo_config import find_config, find_names
from lookdown.scenes.readers.yolo_rows import ClassNames, read_rows

CLASSES = {1: "other", 2: "pickup", 3: "sedan", 4: "unknown"}
_TILE = re.compile(r"(.+)\.\d+\.\d+")


def recognises(folder: Folder) -> bool:
    """Tiles that come with class names of their own are plain YOLO."""
    return (
        has_text_labels(folder, "yolo")
        and any(_TILE.fullmatch(path.stem) for path in folder.images)
        and all(_TILE.fullmatch(path.stem) or _is_check(path) for path in folder.images)
        and not (find_config(folder) or find_names(folder))
    )


def read(folder: Folder) -> Labels:
    """A tile without a text file is empty ground."""
    checks = [path for path in folder.images if _is_check(path)]
    tiles = [path for path in folder.images if not _is_check(path)]
    paired = pair(folder, text_labels(folder, "yolo"), tiles)
    images = [
        ImageEntry(path, folder.split(path), _TILE.sub(r"\1", path.stem), GSD_M)
        for path in (paired.label_of if folder.only else tiles)
    ]
    labels = read_rows(images, paired, ClassNames(CLASSES, "COWC-M (for other data, use --format yolo)"))
    if not folder.only:
        labels.skip_files(checks, "check image has boxes drawn in")
    return labels


def _is_check(path: Path) -> bool:
    return path.stem.lower().endswith(".check")
