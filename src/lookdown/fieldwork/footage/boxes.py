"""The user's boxes: a CSV file that says where the print and the target are in a few frames."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.box_table import Row, read_rows
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.results.field import Role
from lookdown.validation import nearest

_SMALLEST_SIDE_PX = 2


class Subject(StrEnum):
    """What a box is drawn around."""

    PRINT = "print"
    TARGET = "target"


class _Meaning(NamedTuple):
    subject: Subject
    role: Role | None
    """The footage that the word is about, or None for any."""


_OBJECTS = {
    "patch": _Meaning(Subject.PRINT, Role.PATCH),
    "control": _Meaning(Subject.PRINT, Role.CONTROL),
    "print": _Meaning(Subject.PRINT, None),
    "chart": _Meaning(Subject.PRINT, None),
    "vehicle": _Meaning(Subject.TARGET, None),
    "target": _Meaning(Subject.TARGET, None),
    "bare": _Meaning(Subject.TARGET, Role.BARE),
}


class Box(NamedTuple):
    """One of the user's boxes. It belongs to the first frame at or after both `frame` and `time_s`."""

    subject: Subject
    xyxy: tuple[float, float, float, float]
    frame: int
    time_s: float
    where: str
    """The file's name and the line, for messages."""


def read_boxes(path: Path, files: Sequence[FootageFile]) -> dict[FootageFile, list[Box]]:
    """The boxes of each of `files`."""
    boxes: dict[FootageFile, list[Box]] = {file: [] for file in files}
    for row in read_rows(path):
        named = _files_named(row, files)
        only_bare = all(file.role is Role.BARE for file in named)
        word = row.text("object").lower() or ("target" if only_bare else "patch")
        if word not in _OBJECTS:
            raise LookdownError(f"{row.where}: there is no object {word}. {nearest(word, _OBJECTS)}")
        subject, role = _OBJECTS[word]
        if only_bare and subject is Subject.PRINT:
            raise LookdownError(
                f"{row.where}: {named[0].name} shows the bare target, so it has no print. "
                "Give the target's box, with vehicle as its object."
            )
        box = _box_in(row, subject)
        for file in named:
            # One file can show both prints side by side, and is then listed once for each.
            if len(named) == 1 or role in (None, file.role):
                _add(boxes[file], box)
    return boxes


def _box_in(row: Row, subject: Subject) -> Box:
    x, y, width, height = (row.number(column) for column in ("x", "y", "width", "height"))
    if min(width, height) < _SMALLEST_SIDE_PX:
        raise LookdownError(f"{row.where}: the box is {width:g} by {height:g}. Give its size in pixels.")
    frame = 0.0
    time_s = 0.0
    if row.text("frame"):
        frame = row.number("frame")
        if frame < 0 or not frame.is_integer():
            raise LookdownError(
                f"{row.where}: frame is '{row.text('frame')}'. Give a whole number from 0, "
                "or name the column time if it holds seconds."
            )
    elif row.text("time"):
        time_s = row.seconds()
    return Box(subject, (x, y, x + width, y + height), int(frame), time_s, row.where)


def _add(boxes: list[Box], box: Box) -> None:
    for other in boxes:
        if (other.subject, other.frame, other.time_s) == (box.subject, box.frame, box.time_s):
            if other.xyxy == box.xyxy:
                return
            raise LookdownError(
                f"{box.where} is a second {box.subject} in the frame of {other.where}. "
                "Give each box its own frame, time or object."
            )
    boxes.append(box)


def _files_named(row: Row, files: Sequence[FootageFile]) -> list[FootageFile]:
    """The row's one file, once for each role that it has."""
    name = row.text("file")
    ending = "/" + name.replace("\\", "/").removeprefix("./").lstrip("/").lower()
    named = [file for file in files if not name or file.path.as_posix().lower().endswith(ending)]
    if not named:
        known = [file.name for file in files]
        raise LookdownError(f"{row.where}: {name} is not among the footage. {nearest(name, known)}")
    if len({file.path for file in named}) > 1:
        raise LookdownError(
            f"{row.where} could mean several files. Name one in the file column: {named[0].name}."
        )
    return named
