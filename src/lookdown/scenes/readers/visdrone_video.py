"""VisDrone-VID and VisDrone-MOT (Zhu et al. 2018): `annotations/CLIP.txt` beside `sequences/CLIP/`."""

import os
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import Folder, head
from lookdown.scenes.readers.labels import Labels
from lookdown.scenes.readers.rows import Rows
from lookdown.scenes.readers.sequences import LabelledClip, clip_labels, images_by_folder
from lookdown.scenes.readers.visdrone import CLASSES, classes_of

_ROW = "frame,id,left,top,width,height,score,category,truncation,occlusion"
_SINGLE_OBJECT_COLUMNS = 4


def recognises(folder: Folder) -> bool:
    """Whether some label file has a folder of frames of its own name."""
    return any(_frames_folder(path).is_dir() for path in _label_files(folder))


def _label_files(folder: Folder) -> list[Path]:
    """The text files of each `annotations` folder that has `sequences` beside it."""
    by_parent: dict[str, list[Path]] = {}
    for path in folder.annotations(".txt"):
        by_parent.setdefault(str(path)[: -len(path.name)], []).append(path)
    return [
        path
        for files in by_parent.values()
        if files[0].absolute().parent.name == "annotations" and _frames_folder(files[0]).parent.is_dir()
        for path in files
    ]


def _frames_folder(labels: Path) -> Path:
    return Path(os.path.normpath(labels / ".." / ".." / "sequences" / labels.stem))


def read(folder: Folder) -> Labels:
    """Every labelled clip. One without labels, as in the challenge's test set, is left out."""
    files = _label_files(folder)
    by_folder = images_by_folder(folder.images)
    clips = []
    for path in files:
        if len(head(path).partition("\n")[0].replace(",", " ").split()) == _SINGLE_OBJECT_COLUMNS:
            raise LookdownError(
                f"{path} follows a single object, as VisDrone-SOT does, so every other target would count as "
                "a false alarm. Use VisDrone-VID or VisDrone-MOT, which label them all."
            )
        frames_folder = _frames_folder(path)
        clips.append(LabelledClip(path, frames_folder, frames_folder, by_folder.get(frames_folder, []), None))
    rows = Rows(files, commas=True)
    table = rows.table(10, _ROW)
    categories = classes_of(rows, score=table[:, 6], category=table[:, 7])
    return clip_labels(folder, clips, rows, table, CLASSES, categories)
