"""MOTChallenge (Milan et al. 2016), also as CVAT exports it: `gt/gt.txt` beside `img1/`, for each clip."""

import configparser
import math
import os
import re
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import Folder, read_text
from lookdown.scenes.readers.labels import Labels, classes_by_name
from lookdown.scenes.readers.rows import Rows
from lookdown.scenes.readers.sequences import LabelledClip, clip_labels, images_by_folder
from lookdown.scenes.readers.visdrone import Categories

CLASSES = (
    "pedestrian",
    "person on vehicle",
    "car",
    "bicycle",
    "motorbike",
    "non-motorized vehicle",
    "static person",
    "distractor",
    "occluder",
    "occluder on the ground",
    "occluder full",
    "reflection",
    "crowd",
)
"""Those of MOTChallenge's own clips. Other data sets use the same numbers for classes of their own."""
_OWN_CLIP = re.compile(r"MOT\d\d-")
_LIKE_PEDESTRIANS = ("person on vehicle", "static person", "distractor", "reflection")
"""MOTChallenge does not count these, and does not call a pedestrian's track on one of them false."""
_UNNAMED = "object"
_COLUMNS_READ = 7
_COLUMNS_WITH_CLASS = (8, 9)
"""Rows of ten columns end with world coordinates, and have no class."""
_ROW = "frame,id,left,top,width,height and optionally counted,class,visibility"


def recognises(folder: Folder) -> bool:
    """Whether some clip has a `gt/gt.txt`."""
    return bool(_truth_files(folder))


def _truth_files(folder: Folder) -> list[Path]:
    files = folder.annotations(".txt")
    return [path for path in files if path.name == "gt.txt" and path.absolute().parent.name == "gt"]


def read(folder: Folder) -> Labels:
    """Every labelled clip. One without labels, as in a test set, is left out."""
    # Given as DATA, a gt.txt has its frames beside its folder.
    is_one_file = folder.only is not None and recognises(folder)
    around = Folder(folder.root / "..") if is_one_file else folder
    files = _truth_files(around)
    by_folder = images_by_folder(around.images)
    clips = [_clip_of(path, by_folder) for path in files]
    rows = Rows(files, commas=True)
    table = np.ones((len(rows.lines), _COLUMNS_READ))
    names = np.full(len(rows.lines), _UNNAMED, object)
    for number, path in enumerate(files):
        own = np.flatnonzero(rows.file_of == number)
        if not len(own):
            continue
        columns = max(len(rows.lines[own[0]].split()), 6)
        numbers = rows.table(columns, _ROW, own)
        table[own, :columns] = numbers[:, :_COLUMNS_READ]
        if columns in _COLUMNS_WITH_CLASS:
            names[own] = _class_names(path, numbers[:, 7], rows, own)
    classes, _, class_of = classes_by_name(names.tolist())
    categories = Categories(class_of, ignored=table[:, 6] == 0, scored=np.ones(len(table), bool), skipped=[])
    labels = clip_labels(around, clips, rows, table, classes, categories)
    # det.txt holds a public detector's boxes, for trackers to start from.
    labels.account_for(path for path in around.files(".txt") if path.name in ("labels.txt", "det.txt"))
    labels.account_for(around.files(".ini"))
    return labels


def _class_names(path: Path, numbers: np.ndarray, rows: Rows, own: np.ndarray) -> list[str]:
    """The class of each of a file's rows, which are `own` among all the rows."""
    listing = path.with_name("labels.txt")
    if listing.is_file():
        names = [line.strip() for line in read_text(listing).strip().splitlines()]
    elif _OWN_CLIP.match(path.resolve().parents[1].name):
        names = ["pedestrian" if name in _LIKE_PEDESTRIANS else name for name in CLASSES]
    else:
        return [_UNNAMED if number < 0 else f"{number:g}" for number in numbers.tolist()]
    known = np.isin(numbers, range(1, len(names) + 1))
    if not known.all():
        raise rows.error(own[known.argmin()], f"a class from 1 to {len(names)}")
    return [names[int(number) - 1] for number in numbers.tolist()]


def _clip_of(path: Path, by_folder: dict[Path, list[Path]]) -> LabelledClip:
    folder = Path(os.path.normpath(path / ".." / ".."))
    info = folder / "seqinfo.ini"
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(read_text(info) if info.is_file() else "")
        rate = parser.getfloat("Sequence", "frameRate", fallback=None)
        if rate is not None and not 0 < rate < math.inf:
            raise ValueError(f"frameRate is {rate:g}")
    except (configparser.Error, ValueError) as error:
        raise LookdownError(f"Cannot read {info}: {error}. Correct the file, or remove it.") from error
    frames_folder = folder / parser.get("Sequence", "imDir", fallback="img1")
    return LabelledClip(path, folder, frames_folder, by_folder.get(frames_folder, []), rate)
