"""The user's boxes: a CSV file that says where the patch and the vehicle are in a few frames."""

import csv
import difflib
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.validation import nearest

_SIDES = ("x", "y", "width", "height")
_COLUMNS = ("file", "frame", "time", "object")
_OBJECTS = ("patch", "control", "vehicle")
_SHORT = {"w": "width", "h": "height", "time_s": "time"}
_EXAMPLE = "Its header is file,frame,object,x,y,width,height, or has time in place of frame."


class Box(NamedTuple):
    what: str
    """The print ("patch") or the "vehicle"."""
    xyxy: tuple[float, float, float, float]
    frame: int
    time_s: float
    """The box belongs to the first frame at or after both."""
    where: str


def read_boxes(path: Path, takes: Sequence[FootageFile]) -> dict[FootageFile, list[Box]]:
    boxes: dict[FootageFile, list[Box]] = {take: [] for take in takes}
    for where, row in _rows(path):
        what = row.get("object", "").lower() or "patch"
        if what not in _OBJECTS:
            raise LookdownError(f"{where}: there is no object {what}. {nearest(what, _OBJECTS)}")
        x, y, width, height = (_number(row.get(name, ""), name, where) for name in _SIDES)
        if min(width, height) < 2:
            raise LookdownError(f"{where}: the box is {width:g} by {height:g}. Give its size in pixels.")
        frame = round(_number(row.get("frame") or "0", "frame", where))
        time_s = 0 if row.get("frame") else _seconds(row.get("time") or "0", where)
        box = Box(
            "vehicle" if what == "vehicle" else "patch", (x, y, x + width, y + height), frame, time_s, where
        )
        named = _named(row.get("file", ""), takes, where)
        for take in named:
            # One file can show both prints side by side.
            if what in ("vehicle", take.role) or len(named) == 1:
                _add(boxes[take], box)
    return boxes


def _add(boxes: list[Box], box: Box) -> None:
    for other in boxes:
        if (other.what, other.frame, other.time_s) == (box.what, box.frame, box.time_s):
            raise LookdownError(
                f"{box.where} is a second {box.what} in the frame of {other.where}. "
                "Give each box its own frame, time or object."
            )
    boxes.append(box)


def _rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise LookdownError(f"Cannot read {path}: {error.strerror}. Give a CSV file. {_EXAMPLE}") from error
    for start, line in enumerate(lines):
        delimiter = max(",;\t|", key=line.count)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        header = [_SHORT.get(name, name) for name in (cell.strip().lower() for cell in next(reader))]
        if set(_SIDES) <= set(header):
            break
    else:
        raise LookdownError(f"{path} is not a UTF-8 CSV file of boxes. {_EXAMPLE}")
    # A misspelt frame column would otherwise put every box in the first frame.
    for name in set(header) - {*_COLUMNS, *_SIDES}:
        if close := difflib.get_close_matches(name, set(_COLUMNS) - set(header), 1):
            raise LookdownError(f"{path} has a column {name}. Did you mean {close[0]}? {_EXAMPLE}")
    rows = []
    for cells in reader:
        where, cells = f"{path.name}, line {start + reader.line_num}", [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise LookdownError(f"{where} has more values than the header. Write decimals with a point.")
        if any(cells) and not cells[0].startswith("#") and cells[0].lower() != header[0]:
            rows.append((where, dict(zip(header, cells, strict=False))))
    return rows


def _number(text: str, name: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise LookdownError(f"{where}: {name} is '{text}', which reads two ways. Write it without a comma.")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise LookdownError(f"{where}: {name} is '{text}'. Give a number.")
    return value


def _seconds(text: str, where: str) -> float:
    """Seconds, or minutes:seconds as a player shows them."""
    parts = [_number(part, "time", where) for part in text.split(":")]
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def _named(name: str, takes: Sequence[FootageFile], where: str) -> list[FootageFile]:
    ending = "/" + name.replace("\\", "/").removeprefix("./").lstrip("/").lower()
    named = [take for take in takes if not name or take.path.as_posix().lower().endswith(ending)]
    if not named:
        raise LookdownError(
            f"{where}: {name} is not among the footage. {nearest(name, (t.name for t in takes))}"
        )
    if len({take.path for take in named}) > 1:
        raise LookdownError(
            f"{where} could mean several files. Name one in the file column: {named[0].name}."
        )
    return named
