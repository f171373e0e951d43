"""The files of a data set, and what their places say about them."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.rasters import IMAGE_SUFFIXES

_ROLE = re.compile(r"(jpeg)?images?|imgs?|labels?|annotations?|anns?|labeltxt.*|xmls?", re.I)
_SPLIT_WORD = "(train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)"
_SPLIT = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(?![a-z])", re.I)
_SPLIT_AT_END = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(-dev)?$", re.I)
_SPLITS = {"tr": "train", "va": "validation", "te": "test"}
_PROSE = re.compile(r"readme|licen[cs]e|notice|copying|citation|changelog|requirements", re.I)
# One JSON file can hold a whole data set's boxes. PyYAML reads only about 1 MB in five seconds.
_MAX_FILE_MB = {".json": 2000, ".geojson": 2000, ".yaml": 2, ".yml": 2}
_MAX_OTHER_FILE_MB = 100


class Folder:
    """DATA: a folder, or one annotation file (`only`) with the folder that holds its images."""

    def __init__(self, path: Path) -> None:
        path = Path(os.path.normpath(path))
        self.only = None if path.is_dir() else path
        self.root = path if self.only is None else _root_around(path)

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in walk(self.root):
            files.setdefault(path.suffix.lower(), []).append(path)
        return files

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, [])]

    @cached_property
    def images(self) -> list[Path]:
        return self.files(*IMAGE_SUFFIXES)

    def annotations(self, *suffixes: str) -> list[Path]:
        """The files that might hold labels."""
        if self.only:
            return [self.only] if self.only.suffix.lower() in suffixes else []
        files = self.files(*suffixes)
        return [path for path in files if not _PROSE.match(path.name) and not path.name.endswith(".aux.xml")]

    def name(self, path: Path) -> str:
        """The path from the root."""
        text, prefix = path.as_posix(), self.root.as_posix() + "/"
        return (
            text[len(prefix) :]
            if text.startswith(prefix)
            else Path(os.path.relpath(path, self.root)).as_posix()
        )

    def first_existing(self, candidates: Iterable[Path]) -> Path | None:
        """Spelled as `files` would spell it, so that paths can be compared."""
        found = next((path for path in candidates if path.exists()), None)
        if found is None or self._spelled_from_root(found):
            return found
        respelled = Path(os.path.normpath(self.root / os.path.relpath(found, self.root)))
        return respelled if respelled.exists() else found

    def _spelled_from_root(self, path: Path) -> bool:
        start, below = path.parts[: len(self.root.parts)], path.parts[len(self.root.parts) :]
        return start == self.root.parts and path.anchor == self.root.anchor and ".." not in below

    def split(self, path: Path) -> str | None:
        """The split that the folders above a file name."""
        return _split_of_folder(self.name(path).rpartition("/")[0]) or self._own_split

    @cached_property
    def _own_split(self) -> str | None:
        # Stricter than for folders inside: "test_flights" is no split.
        found = _SPLIT_AT_END.search(self.root.resolve().name)
        return split_in(found[0]) if found else None


def walk(root: Path) -> Iterator[Path]:
    """Every file that is not hidden, in order, through links but not round loops of them."""
    for top, folders, names in os.walk(root, followlinks=True):
        here = Path(top)
        above = {here.resolve(), *(parent.resolve() for parent in here.parents)}
        folders[:] = sorted(n for n in folders if _visible(n) and (here / n).resolve() not in above)
        yield from (here / name for name in sorted(names) if _visible(name))


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _root_around(file: Path) -> Path:
    """A file in `annotations` or `labels/val` has its images beside that folder."""
    for steps, parent in enumerate(list(file.absolute().parents)[:2], start=2):
        if _ROLE.fullmatch(parent.name):
            return Path(os.path.normpath(file.joinpath(*[".."] * steps)))
        if not split_in(parent.name):
            break
    return file.parent


def split_in(name: str) -> str | None:
    """The one split that a name such as `instances_val2017` or `train_images` speaks of."""
    splits = {_SPLITS[word[:2].lower()] for word in _SPLIT.findall(name)}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=1024)
def _split_of_folder(folder: str) -> str | None:
    return next(filter(None, map(split_in, reversed(folder.split("/")))), None)


@lru_cache(maxsize=1024)
def place(folder: str) -> str:
    """A folder without the parts that only tell images from labels: `train/images` is `train`."""
    return "/".join(part for part in folder.split("/") if not _ROLE.fullmatch(part))


def comparable(name: str) -> str:
    """Windows and macOS ignore case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def refuse_large(path: Path) -> None:
    size_mb, limit_mb = path.stat().st_size / 1e6, _MAX_FILE_MB.get(path.suffix.lower(), _MAX_OTHER_FILE_MB)
    if size_mb > limit_mb:
        raise LookdownError(
            f"{path} is {math.ceil(size_mb):,} MB, over the limit of {limit_mb:,} MB for this kind of label "
            "file. Check that it is the right file, or use a part of the data."
        )


def read_text(path: Path) -> str:
    refuse_large(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LookdownError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def head(path: Path) -> str:
    """Enough of a file to tell its format."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(65_536)
