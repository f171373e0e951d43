"""Finding the images of each split that a `data.yaml` names, where Ultralytics would find them."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.readers.folder import Folder, is_role, split_in
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.labels import Labels
from lookdown.scenes.readers.pairing import listed_names
from lookdown.scenes.readers.yolo_config import Config, SplitEntry

_PARENTS_SEARCHED = 3


class DescribedFolder(Folder):
    """The folder that a `data.yaml` points to, with the split of each image that it names."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.splits: dict[Path, str | None] = {}
        """Empty if the file names no splits. An image that it names twice stays in the earlier one."""
        self._repeats: list[Skipped] = []
        self._lists: list[Path] = []
        index = ImageIndex(Folder(_root(config)))
        for entry in config.entries():
            for image in self._images_of(entry, index):
                if self.splits.setdefault(image, split_in(entry.key)) != split_in(entry.key):
                    self._repeats.append(
                        Skipped(f"{image} in {entry.key}", "image is already in an earlier split")
                    )
        if not any(index.folder.name(image).startswith("../") for image in self.splits):
            super().__init__(index.folder.root)
            return
        # The splits lie outside the root. Only their own folders are searched, not all that lies between.
        self.splits = {_absolute(image): split for image, split in self.splits.items()}
        self._lists = [_absolute(path) for path in self._lists]
        homes = {_home_of(parent) for parent in {image.parent for image in self.splits}}
        parts = sorted(home for home in homes if homes.isdisjoint(home.parents))
        super().__init__(Path(os.path.commonpath(parts)), parts)

    def report(self, labels: Labels, label_of: dict[Path, Path]) -> None:
        """Add to a reader's labels the images that the file names twice or not at all."""
        labels.skipped += self._repeats
        labels.account_for([*self._lists, *label_of.values()])
        if self.splits:
            unnamed = [image for image in self.images if image not in self.splits]
            labels.skip_files(unnamed, "image is in no split of the YAML file")

    def _images_of(self, entry: SplitEntry, index: ImageIndex) -> list[Path]:
        found = index.folder.first_existing(_readings(entry.path, index.folder.root))
        if found is None:
            raise _missing(self.config, entry, index.folder.root)
        if found.is_dir():
            return Folder(found).images
        if found.suffix.lower() in IMAGE_SUFFIXES:
            return [found]
        self._lists.append(found)
        return listed_images(found, index)


def listed_images(listing: Path, index: ImageIndex) -> list[Path]:
    """The images that a list such as `train.txt` names, one on each line."""

    def places(name: str) -> Iterator[Path]:
        yield listing.parent / name
        yield from _readings(name, index.folder.root)
        yield Path(name)

    return [
        index.folder.first_existing(places(name)) or index.require(name, listing)
        for name in listed_names(listing)
    ]


def _root(config: Config) -> Path:
    """The first possible root that holds a split. All splits start from it, so two data sets never mix."""
    entries = config.entries()
    if not entries:
        return config.path.parent
    for root in _possible_roots(config):
        if root.is_dir() and any(place.exists() for each in entries for place in _readings(each.path, root)):
            return root
    raise _missing(config, entries[0], config.path.parent / (config.stated_root or ""))


def _possible_roots(config: Config) -> Iterator[Path]:
    """Ultralytics tries `path` from the working folder, and then from its datasets folder."""
    home = config.path.parent
    stated = Path(config.stated_root or ".")
    if stated != Path():
        yield stated
        if datasets := _ultralytics_datasets_folder():
            yield datasets / stated
        yield "datasets" / stated
        # Training was probably started from a folder at or above the file, and not from this one.
        for steps in range(_PARENTS_SEARCHED):
            above = home.joinpath(*[".."] * steps)
            yield above / stated
            yield above / "datasets" / stated
    yield home  # Also for a data set that has moved since its `path` was written.


def _ultralytics_datasets_folder() -> Path | None:
    """The `datasets_dir` of Ultralytics' settings. They are read as a file, as importing it takes seconds."""
    with suppress(OSError, ValueError, KeyError, TypeError, RuntimeError):
        by_system = {"win32": "~/AppData/Roaming", "darwin": "~/Library/Application Support"}
        usual = by_system.get(sys.platform) or os.environ.get("XDG_CONFIG_HOME", "~/.config")
        settings = Path(os.environ.get("YOLO_CONFIG_DIR") or usual).expanduser() / "Ultralytics/settings.json"
        return Path(json.loads(settings.read_bytes())["datasets_dir"])
    return None


def _readings(path: str, root: Path) -> Iterator[Path]:
    """What a path can mean. Roboflow writes `../train/images` for `train/images`, and paths go stale."""
    if path.startswith("../"):
        yield root / path[3:]  # First, or a `train` folder beside the data set would be taken for its own.
    yield root / path
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    yield from (root.joinpath(*parts[start:]) for start in range(len(parts) - 1))


def _absolute(path: Path) -> Path:
    """Links are not followed: an image that is a link has its labels beside the link."""
    return Path(os.path.normpath(path.absolute()))


def _home_of(images: Path) -> Path:
    """The folder that holds a folder of images and their labels: `cars` for `cars/images/train`."""
    return next((above.parent for above in [images, *images.parents][:3] if is_role(above.name)), images)


def _missing(config: Config, entry: SplitEntry, root: Path) -> LookdownError:
    return LookdownError(
        f"{config.path}: the `{entry.key}` split, {entry.path}, is not in {root}. Correct `path` or "
        f"`{entry.key}`, or remove the `{entry.key}` line if the data has no such split."
    )
