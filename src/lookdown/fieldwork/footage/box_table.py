"""The table in a CSV file of boxes, as people and spreadsheets save it: its columns, rows and numbers."""

import csv
import difflib
import math
import re
from dataclasses import dataclass
from pathlib import Path

from lookdown.errors import LookdownError

_OTHER_NAMES = {
    "file": ("filename", "file_name", "path", "video", "clip", "image", "photo"),
    "frame": ("frame_number", "frame_no", "frame_index", "frame_id"),
    "time": ("time_s", "time_sec", "time_seconds", "seconds", "second", "sec", "secs", "timestamp"),
    "object": ("label", "class", "category", "type", "kind"),
    "x": ("x_px", "left", "xmin", "x_min"),
    "y": ("y_px", "top", "ymin", "y_min"),
    "width": ("width_px", "w"),
    "height": ("height_px", "h"),
}
_COLUMN_BY_NAME = {name: column for column, names in _OTHER_NAMES.items() for name in (column, *names)}
_BOX_COLUMNS = ("x", "y", "width", "height")
_REMARK_COLUMNS = ("", "note", "notes", "remark", "remarks", "comment", "comments", "description")
_EXAMPLE = "Its header is file,frame,object,x,y,width,height, or has time in place of frame."
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_WITH_THOUSANDS = re.compile(r"[1-9]\d?(?P<mark>[.,'\s])\d{3}(?:(?!(?P=mark))[.,]\d+)?")
_WIDEST_FRAME_PX = 20_000


@dataclass(frozen=True)
class Row:
    """One line of the table."""

    where: str
    """The file's name and the line, for messages."""
    cells: dict[str, str]
    decimal_marks: set[str]
    """The marks that the file uses beyond doubt before decimals, and so not between thousands."""
    comma_separated: bool

    def text(self, column: str) -> str:
        """Empty where the file has no such column."""
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        """The cell as a number. One such as 1.040 is refused unless the file shows what its mark means."""
        text = self.text(column)
        mark = _doubtful_mark(text, column)
        if mark and self.decimal_marks != {mark}:
            raise LookdownError(
                f"{self.where}: {column} is '{text}', which reads two ways. "
                f"Write {text.replace(mark, '')}, or {text}0 if those are decimals."
            )
        return self._parsed(text, column)

    def seconds(self) -> float:
        """The time, written in seconds or as a player shows it: 1:05.5."""
        text = self.text("time")
        parts = text.split(":")
        if len(parts) > 3 or "-" in text:
            raise LookdownError(f"{self.where}: time is '{text}'. Give seconds from the start, or 1:05.5.")
        # Times to the millisecond are usual, and a file with commas between cells has points for decimals.
        if len(parts) == 1 and not (self.comma_separated and "." in text):
            return self.number("time")
        return sum(self._parsed(part, "time") * 60**place for place, part in enumerate(reversed(parts)))

    def _parsed(self, text: str, column: str) -> float:
        digits = text
        # In 1,040.5 and in 1 040, the first mark can only stand between thousands.
        if (grouped := _WITH_THOUSANDS.fullmatch(text)) and not _MAYBE_THOUSANDS.fullmatch(text):
            digits = text.replace(grouped["mark"], "")
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise LookdownError(f"{self.where}: {column} is '{text}'. Give a plain number, such as 1040.5.")
        return value


def read_rows(path: Path) -> list[Row]:
    """The rows under the header. Titles, empty lines, comments and repeated headers are passed over."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise LookdownError(f"Cannot read {path}: {error.strerror}. Give a CSV file. {_EXAMPLE}") from error
    start, delimiter = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    written = [cell.strip() for cell in next(reader)]
    header = [_column_for(name) for name in written]
    _check_header(path, written, header)
    table = {}
    for line in reader:
        where = f"{path.name}, line {start + reader.line_num}"
        cells = [cell.strip() for cell in line]
        if not any(cells) or cells[0].startswith("#") or cells == written:
            continue
        if any(cells[len(header) :]):
            raise LookdownError(f"{where} has more values than the header. Write decimals with a point.")
        table[where] = dict(zip(header, cells, strict=False))
    marks = _decimal_marks(list(table.values()))
    return [Row(where, cells, marks, delimiter == ",") for where, cells in table.items()]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The header's line, from 0, and the character between its cells."""
    for number, line in enumerate(lines):
        delimiter = max(",;\t|", key=line.count)
        if set(_BOX_COLUMNS) <= {_column_for(name) for name in line.split(delimiter)}:
            return number, delimiter
    raise LookdownError(f"{path} is not a UTF-8 CSV file of boxes. {_EXAMPLE}")


def _column_for(name: str) -> str:
    """Our name for a column, such as time for "Time (s)". One that we do not know keeps its own."""
    plain = "_".join(re.findall(r"\w+", name.lower()))
    return _COLUMN_BY_NAME.get(plain, plain)


def _check_header(path: Path, written: list[str], header: list[str]) -> None:
    """A column that is passed over could be the one that says which file, frame or object a box is for."""
    for column in _OTHER_NAMES:
        names = [name for name, each in zip(written, header, strict=True) if each == column]
        if len(names) > 1:
            raise LookdownError(f"{path} has columns {' and '.join(names)}, which mean the same. Keep one.")
    missing = [column for column in ("file", "object") if column not in header]
    if "frame" not in header and "time" not in header:
        missing += ["frame", "time"]
    for name, column in zip(written, header, strict=True):
        if missing and column not in _OTHER_NAMES and column not in _REMARK_COLUMNS:
            close = difflib.get_close_matches(column, missing, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Rename it {' or '.join(missing)}, or notes."
            raise LookdownError(f"{path} has a column {name}, which is not understood. {advice} {_EXAMPLE}")


def _doubtful_mark(text: str, column: str) -> str | None:
    """The point or comma in a number that could stand between thousands as well as before decimals."""
    match = _MAYBE_THOUSANDS.fullmatch(text)
    if match is None or (column in _BOX_COLUMNS and int(text.replace(match[1], "")) > _WIDEST_FRAME_PX):
        return None
    return match[1]


def _decimal_marks(table: list[dict[str, str]]) -> set[str]:
    numbers = [(cells.get(column, ""), column) for cells in table for column in (*_BOX_COLUMNS, "time")]
    endings = [re.search(r"([.,])\d+$", text) for text, column in numbers if not _doubtful_mark(text, column)]
    return {ending[1] for ending in endings if ending}
