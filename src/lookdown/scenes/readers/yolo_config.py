"""What a YOLO data set says about itself: `data.yaml`, or a list of class names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.folder import Folder, head, read_text, split_in
from lookdown.scenes.readers.pairing import ImageIndex, listed_names
from lookdown.scenes.readers.rows import NAME_LISTS

_NAMES_KEY = re.compile(r"""^[ "']*(names|nc)["']?\s*:""", re.M)
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")


@dataclass(frozen=True)
class Config:
    path: Path
    fields: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Config":
        try:
            # BaseLoader builds only strings, lists and dicts, so a class called "no" or "on" keeps its name.
            fields = yaml.load(read_text(path), Loader=yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise LookdownError(f"{path} is not valid YAML. Correct it: {error}") from error
        except RecursionError as error:
            raise LookdownError(f"{path} nests too deeply. Give it `names`, `train` and `val`.") from error
        if not isinstance(fields, dict):
            raise LookdownError(f"{path} has no keys. Give it `names`, `train` and `val`.")
        return cls(path, fields)

    def names(self) -> dict[int, str] | None:
        names = self.fields.get("names") or []
        items = list(enumerate(names)) if isinstance(names, list) else names
        items = list(items.items()) if isinstance(items, dict) else items
        if isinstance(items, str) or not all(str(i).isdecimal() and isinstance(n, str) for i, n in items):
            raise LookdownError(f"{self.path}: make `names` a list of names, or a map from numbers to names.")
        return {int(id): name for id, name in items} or None

    def splits(self, folder: Folder) -> tuple[dict[Path, str | None], list[Skipped]]:
        """Each listed image's split. One that is listed twice stays in the earlier split."""
        splits: dict[Path, str | None] = {}
        skipped, index = [], ImageIndex(folder)
        for key, entry in dict.fromkeys(self._entries()):  # An alias repeats a folder in three bytes.
            if (found := folder.first_existing(self._places(entry))) is None:
                skipped.append(Skipped(f"{self.path}, {key}: {entry}", "split is not there"))
                continue
            for image in Folder(found).images if found.is_dir() else listed_images(found, index):
                if splits.setdefault(image, split_in(key)) != split_in(key):
                    skipped.append(Skipped(f"{image} in {key}", "image is already in an earlier split"))
        return splits, skipped

    def _entries(self) -> Iterator[tuple[str, str]]:
        for key in _SPLIT_KEYS:
            value = self.fields.get(key) or []
            for entry in value if isinstance(value, list) else [value]:
                if not isinstance(entry, str):
                    raise LookdownError(f"{self.path}: make `{key}` a folder, a list file or a list of them.")
                if entry not in ("null", "~"):
                    yield key, entry

    def _places(self, entry: str) -> Iterator[Path]:
        root = self.fields.get("path")
        return _readings(entry, [self.path.parent / root] if isinstance(root, str) else [], self.path.parent)


def _readings(entry: str, bases: list[Path], home: Path) -> Iterator[Path]:
    """Paths go stale as data sets move, and Roboflow writes `../train/images` for `train/images`."""
    entry = entry.replace("\\", "/")
    parts = [part for part in entry.split("/") if part not in ("", ".", "..")]
    yield from (base / entry for base in bases)
    yield home.joinpath(*parts)
    yield home / entry
    yield from (home.joinpath(*parts[start:]) for start in range(1, len(parts) - 1))


def listed_images(listing: Path, index: ImageIndex) -> list[Path]:
    bases = [listing.parent, index.folder.root]
    return [
        index.folder.first_existing(_readings(name, bases, listing.parent)) or index.require(name, listing)
        for name in listed_names(listing)
    ]


def find_config(folder: Folder) -> Path | None:
    found = folder.annotations(".yaml", ".yml")
    if folder.only and folder.only.suffix.lower() == ".txt":
        found = folder.files(".yaml", ".yml")
    found = [path for path in found if _NAMES_KEY.search(head(path))]
    found = [path for path in found if path.parent == folder.root] or found
    found = [path for path in found if path.stem.lower() in ("data", "dataset")] or found
    if len(found) > 1:
        raise LookdownError(f"{found[0]} and {found[1]} both describe the data. Give one of them as DATA.")
    return found[0] if found else None


def find_names(folder: Folder) -> tuple[Path, dict[int, str]] | None:
    """`*.names` or `classes.txt`. Labelling tools leave a copy in each folder; the copies must agree."""
    lists = [path for path in folder.files(".txt", ".labels") if NAME_LISTS.fullmatch(path.name)]
    found = [(path, dict(enumerate(listed_names(path)))) for path in folder.files(".names") + lists]
    for path, names in found[1:]:
        if names != found[0][1]:
            raise LookdownError(f"{found[0][0]} and {path} list different classes. Remove the wrong one.")
    return found[0] if found else None
