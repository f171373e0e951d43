"""The files of a data set, and what their places say about them."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.own_output import is_own_folder, is_own_json, is_own_picture, is_own_text, is_own_video
from lookdown.scenes.rasters import IMAGE_SUFFIXES

HEAD_CHARACTERS = 65_536
_ROLE = re.compile(r"(jpeg)?images?|imgs?|labels?|annotations?|anns?|labeltxt.*|xmls?", re.I)
_SPLIT_WORD = "(train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)"
_SPLIT = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(?![a-z])", re.I)
_SPLIT_AT_END = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(-dev)?$", re.I)
_SPLITS = {"tr": "train", "va": "validation", "te": "test"}
_COMPANION = re.compile(
    r"readme.*|notes\.json|labelmap\.txt"
    r"|(licen[cs]e|notice|copying|citation|changelog|requirements)([-.][a-z]+|-\d\.\d)*",
    re.I,
)
# One JSON file can hold a whole data set's boxes. PyYAML reads only about 1 MB in five seconds.
_MAX_FILE_MB = {".json": 2000, ".geojson": 2000, ".yaml": 2, ".yml": 2}
_MAX_OTHER_FILE_MB = 100
_OWN_OUTPUT = {".json": is_own_json, ".txt": is_own_text, ".mp4": is_own_video}


class Folder:
    """DATA: a folder, or one annotation file (`only`) with the folder that holds its images.

    Whatever lookdown itself wrote there is passed over, so that a run inside DATA can resume.
    """

    def __init__(self, path: Path, parts: Sequence[Path] = ()) -> None:
        """With `parts`, only those folders below `path` belong to the data."""
        path = Path(os.path.normpath(path))
        self.only = None if path.is_dir() else path
        self.root = path if self.only is None else _root_around(path)
        self._parts = parts or [self.root]
        self._annotations: dict[str, list[Path]] = {}
        self._prefix = self.root.as_posix().rstrip("/") + "/"

    @cached_property
    def by_suffix(self) -> dict[str, list[Path]]:
        """Every file, under its suffix in lower case."""
        found = [(parent, name) for part in self._parts for parent, names in _walk(part) for name in names]
        # A text file with an image of its name is data, which spares opening most of them.
        image_stems = {name.rpartition(".")[0] for _, name in found if _suffix(name) in IMAGE_SUFFIXES}
        files: dict[str, list[Path]] = {}
        for parent, name in found:
            path, suffix = parent / name, _suffix(name)
            is_own = _OWN_OUTPUT.get(suffix)
            if is_own is None or (suffix == ".txt" and name[:-4] in image_stems) or not is_own(path):
                files.setdefault(suffix, []).append(path)
        return files

    def files(self, *suffixes: str) -> list[Path]:
        """The files that have one of these suffixes, in either case."""
        return [path for suffix in suffixes for path in self.by_suffix.get(suffix, [])]

    @cached_property
    def images(self) -> list[Path]:
        """The image files, without lookdown's own pictures."""
        # An image with a label file of its name is data, which spares opening most of them.
        labelled = {path.name[:-4] for path in self.files(".txt", ".xml")}
        return [
            path
            for path in self.files(*IMAGE_SUFFIXES)
            if path.name.rpartition(".")[0] in labelled or not is_own_picture(path)
        ]

    def annotations(self, *suffixes: str) -> list[Path]:
        """The files that might hold labels."""
        if self.only:
            return [self.only] if self.only.suffix.lower() in suffixes else []
        for suffix in set(suffixes) - set(self._annotations):  # Every reader asks, so answers are kept.
            self._annotations[suffix] = [path for path in self.files(suffix) if not is_companion(path)]
        return [path for suffix in suffixes for path in self._annotations[suffix]]

    def name(self, path: Path) -> str:
        """The path from the root."""
        text = path.as_posix()
        if text.startswith(self._prefix):
            return text.removeprefix(self._prefix)
        if self._prefix == "./" and not path.is_absolute():
            return text
        return Path(os.path.relpath(path, self.root)).as_posix()

    def first_existing(self, candidates: Iterable[Path]) -> Path | None:
        """The first that exists, spelled as `files` would spell it, so that paths can be compared."""
        found = next((path for path in candidates if path.exists()), None)
        if found is None or self._spelled_from_root(found):
            return found
        respelled = Path(os.path.normpath(self.root / os.path.relpath(found, self.root)))
        return respelled if respelled.exists() else found

    def _spelled_from_root(self, path: Path) -> bool:
        depth = len(self.root.parts)
        starts_alike = path.parts[:depth] == self.root.parts and path.anchor == self.root.anchor
        return starts_alike and ".." not in path.parts[depth:]

    def split(self, path: Path) -> str | None:
        """The split that the folders above a file name, up to the root and including it."""
        return self.split_below_root(path) or self._own_split

    def split_below_root(self, path: Path) -> str | None:
        """The split that the folders between the root and a file name."""
        return _split_of_folder(self.name(path).rpartition("/")[0])

    @cached_property
    def _own_split(self) -> str | None:
        # Stricter than for folders inside: "test_flights" is no split.
        found = _SPLIT_AT_END.search(self.root.resolve().name)
        return split_in(found[0]) if found else None


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder and its files, in order, through links but not round loops of them."""
    for top, folders, names in os.walk(root, followlinks=True):
        here = Path(top)
        above = {here.resolve(), *(parent.resolve() for parent in here.parents)}
        folders[:] = [
            name
            for name in sorted(folders)
            if _visible(name) and (here / name).resolve() not in above and not is_own_folder(here / name)
        ]
        yield here, sorted(filter(_visible, names))


def _suffix(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return f".{ending.lower()}" if dot else ""


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _root_around(file: Path) -> Path:
    """A file in `annotations` or `labels/val` has its images beside that folder."""
    for steps, parent in enumerate(list(file.absolute().parents)[:2], start=2):
        if is_role(parent.name):
            return Path(os.path.normpath(file.joinpath(*[".."] * steps)))
        if not split_in(parent.name):
            break
    return file.parent


def is_role(folder_name: str) -> bool:
    """Whether a folder's name only tells images from labels, as `images` and `labelTxt` do."""
    return bool(_ROLE.fullmatch(folder_name))


def is_companion(path: Path) -> bool:
    """Whether a file is prose, such as a README, or a note that another program keeps beside the data."""
    return bool(_COMPANION.fullmatch(name := path.name)) or name.endswith(".aux.xml")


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
    return "/".join(part for part in folder.split("/") if not is_role(part))


def comparable(name: str) -> str:
    """A name as file systems compare it: Windows and macOS ignore case, and macOS splits accents off."""
    return unicodedata.normalize("NFC", name).casefold()


def refuse_large(path: Path) -> None:
    """Raise for a label file that would fill the memory or take minutes to parse."""
    size_mb = path.stat().st_size / 1e6
    limit_mb = _MAX_FILE_MB.get(path.suffix.lower(), _MAX_OTHER_FILE_MB)
    if size_mb > limit_mb:
        raise LookdownError(
            f"{path} is {math.ceil(size_mb):,} MB, over the limit of {limit_mb:,} MB for this kind of label "
            "file. Check that it is the right file, or use a part of the data."
        )


def read_text(path: Path) -> str:
    """A label file's text, without any byte-order mark."""
    refuse_large(path)
    try:
        # Twice as quick as opening in text mode, which counts over thousands of small files.
        with path.open("rb", buffering=0) as file:
            return file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LookdownError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def head(path: Path) -> str:
    """Enough of a file to tell its format."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(HEAD_CHARACTERS)
