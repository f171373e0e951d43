"""What a YOLO data set says about itself: `data.yaml`, or a list of class names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.scenes.readers.folder import Folder, head, read_text
from lookdown.scenes.readers.pairing import listed_names
from lookdown.scenes.readers.rows import NAME_LISTS
from lookdown.scenes.readers.yolo_rows import ClassNames

YAML_SUFFIXES = (".yaml", ".yml")
_NAMES_KEY = re.compile(r"""^[ "']*(names|nc)["']?\s*:""", re.M)
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_NULLS = ("", "null", "~")


class SplitEntry(NamedTuple):
    """A folder or a list of images, and the key that it stands under."""

    key: str
    path: str


@dataclass(frozen=True)
class Config:
    """A `data.yaml` file. Nothing in it is run or fetched."""

    path: Path
    fields: Json

    @classmethod
    def read(cls, path: Path) -> Config:
        """Parse the file."""
        try:
            # BaseLoader builds only strings, lists and dicts, so a class called "no" or "on" keeps its name.
            fields = yaml.load(read_text(path), Loader=yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise LookdownError(f"{path} is not valid YAML. Correct it: {error}") from error
        except RecursionError as error:
            raise LookdownError(f"{path} nests too deeply. Give it `names`, `train` and `val`.") from error
        if not isinstance(fields, dict):
            raise LookdownError(f"{path} has no keys. Give it `names`, `train` and `val`.")
        # CVAT uses its subsets' names as keys, and calls them Train, Validation and Test.
        return cls(path, {key.lower(): value for key, value in fields.items()})

    def names(self) -> ClassNames | None:
        """The class names, if the file gives any."""
        names = self.fields.get("names") or {}
        if isinstance(names, list):
            names = {str(number): name for number, name in enumerate(names)}
        if not isinstance(names, dict) or not all(
            number.isdecimal() and isinstance(name, str) for number, name in names.items()
        ):
            raise LookdownError(f"{self.path}: make `names` a list of names, or a map from numbers to names.")
        by_number = {int(number): name for number, name in names.items()}
        return ClassNames(by_number, str(self.path)) if by_number else None

    @property
    def stated_root(self) -> str | None:
        """The `path` key: the folder that the splits' paths start from."""
        root = self.fields.get("path")
        return root.replace("\\", "/") if isinstance(root, str) and root not in _NULLS else None

    @property
    def has_keypoints(self) -> bool:
        """Whether each row's box is followed by keypoints."""
        return "kpt_shape" in self.fields

    def entries(self) -> list[SplitEntry]:
        """The folders and lists of every split, training first."""
        return list(dict.fromkeys(self._entries()))  # An alias repeats a folder in three bytes.

    def _entries(self) -> Iterator[SplitEntry]:
        for key in _SPLIT_KEYS:
            value = self.fields.get(key) or []
            for entry in value if isinstance(value, list) else [value]:
                if not isinstance(entry, str):
                    raise LookdownError(f"{self.path}: make `{key}` a folder, a list file or a list of them.")
                if entry not in _NULLS:
                    yield SplitEntry(key, entry.replace("\\", "/"))


def find_config(folder: Folder) -> Path | None:
    """The YAML file that describes a folder: by preference one at its top, called `data` or `dataset`."""
    found = [path for path in folder.files(*YAML_SUFFIXES) if _NAMES_KEY.search(head(path))]
    found = [path for path in found if path.parent == folder.root] or found
    found = [path for path in found if path.stem.lower() in ("data", "dataset")] or found
    if len(found) > 1:
        raise LookdownError(f"{found[0]} and {found[1]} both describe the data. Give one of them as DATA.")
    return found[0] if found else None


def find_names(folder: Folder) -> ClassNames | None:
    """`*.names` or `classes.txt`. Labelling tools leave a copy in each folder; the copies must agree."""
    # `model.names` beside `model.weights` is what `lookdown export` writes, and names a detector's classes.
    exported = {path.with_suffix(".names") for path in folder.files(".weights") if path.stem == "model"}
    lists = [path for path in folder.files(".names") if path not in exported]
    lists += [path for path in folder.files(".txt", ".labels") if NAME_LISTS.fullmatch(path.name)]
    names = listed_names(lists[0]) if lists else []
    for path in lists[1:]:
        if listed_names(path) != names:
            raise LookdownError(f"{lists[0]} and {path} list different classes. Remove the wrong one.")
    return ClassNames(dict(enumerate(names)), str(lists[0])) if names else None
