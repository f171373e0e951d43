"""Text files with a box on each line: telling their kinds apart, and parsing them all at once."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import Folder, comparable, head, read_text
from lookdown.scenes.readers.pairing import is_split_list

NAME_LISTS = re.compile(r"(classes|labels|names|.*class_labels|.*\.darknet|_darknet)\.(txt|labels)", re.I)
_NUMBER = r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?"
_FIRST_LINES = {
    "visdrone": re.compile(
        rf"{_NUMBER}(\s*,\s*{_NUMBER}){{7,}}[\s,]*|({_NUMBER}\s+){{4}}\d+(\s+\d+){{3}}", re.I
    ),
    "yolo": re.compile(rf"{_NUMBER}(\s+{_NUMBER}){{4,}}", re.I),
    "dota": re.compile(rf"(imagesource|gsd)\s*:.*|({_NUMBER}\s+){{8}}[^\W\d].*", re.I),
}
_FILES_SNIFFED = 5


class _TextFolder(NamedTuple):
    kind: str | None
    files: list[Path]


def has_text_labels(folder: Folder, kind: str) -> bool:
    """Whether any folder holds text files of this kind: "yolo", "dota" or "visdrone"."""
    return any(found.kind == kind for found in _text_folders(folder))


def text_labels(folder: Folder, kind: str) -> list[Path]:
    """All text files in folders of this kind; in folders of no known kind, those named after an image."""
    folders = _text_folders(folder)
    unknown = [path for found in folders if found.kind is None for path in found.files]
    stems = {comparable(image.stem) for image in folder.images} if unknown else set()
    known = [path for found in folders if found.kind == kind for path in found.files]
    return known + [path for path in unknown if comparable(path.stem) in stems]


@lru_cache(maxsize=1)
def _text_folders(folder: Folder) -> list[_TextFolder]:
    by_folder = defaultdict(list)
    for path in folder.annotations(".txt"):
        if not NAME_LISTS.fullmatch(path.name) and not (is_split_list(path) and not kind_of(path)):
            by_folder[str(path)[: -len(path.name)]].append(path)
    return [_TextFolder(_commonest_kind(files), files) for files in by_folder.values()]


def _commonest_kind(files: list[Path]) -> str | None:
    kinds = Counter(islice(filter(None, map(kind_of, files)), _FILES_SNIFFED))
    return kinds.most_common(1)[0][0] if kinds else None


def kind_of(path: Path) -> str | None:
    """The format that a text file's first line looks like, if any."""
    line = head(path).lstrip().partition("\n")[0].rstrip()
    return next((kind for kind, pattern in _FIRST_LINES.items() if pattern.fullmatch(line)), None)


class Rows:
    """The lines of many files that are not blank, each of which knows where it came from."""

    def __init__(self, files: Sequence[Path], commas: bool = False) -> None:
        self._files = files
        texts = (read_text(path) for path in files)
        by_file = [(text.replace(",", " ") if commas else text).splitlines() for text in texts]
        lines = [line.strip() for part in by_file for line in part]
        counts = np.array([len(part) for part in by_file], np.int64)
        filled = np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines)))
        self.lines = list(filter(None, lines))
        self.file_of = np.repeat(np.arange(len(files)), counts)[filled]
        self._line_numbers = filled - (np.cumsum(counts) - counts)[self.file_of] + 1

    def where(self, row: int) -> str:
        """A row's file and line number."""
        return f"{self._files[self.file_of[row]]}, line {self._line_numbers[row]}"

    def error(self, row: int, expected: str) -> LookdownError:
        """The error for a row that is not what the format expects."""
        return LookdownError(
            f"{self.where(row)}: expected {expected}, but found {self.lines[row][:80]!r}. "
            "Correct or remove the line."
        )

    def require(self, valid: np.ndarray | np.bool, expected: str) -> None:
        """Raise for the first row that is not valid."""
        if not valid.all():
            raise self.error(int(valid.argmin()), expected)

    def table(
        self, columns: int, expected: str, rows: np.ndarray | None = None, lines: list[str] | None = None
    ) -> np.ndarray:
        """[N, columns] finite numbers from all rows, the chosen ones, or `lines` cut from the chosen ones."""
        if lines is None:
            lines = self.lines if rows is None else [self.lines[row] for row in rows.tolist()]
        table = _parse(lines, columns)
        if table is None:
            bad = _first_bad(lines, columns)
            raise self.error(bad if rows is None else rows[bad], expected)
        return table


def _parse(lines: list[str], columns: int) -> np.ndarray | None:
    try:
        table = np.loadtxt(lines, comments=None, ndmin=2) if lines else np.zeros((0, columns))
    except ValueError:
        return None
    return table if table.shape == (len(lines), columns) and np.isfinite(table).all() else None


def _first_bad(lines: list[str], columns: int) -> int:
    """By halving, so that the parser that refused the lines is the one that picks the culprit."""
    start = 0
    stop = len(lines)
    while stop - start > 1:
        middle = (start + stop) // 2
        if _parse(lines[start:middle], columns) is None:
            stop = middle
        else:
            start = middle
    return start
