"""Which image a path means, when the path belongs to the machine that made the labels."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from lookdown.errors import LookdownError
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.readers.folder import Folder, comparable, is_role, split_in

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
_FOREIGN_PATH = re.compile(r"/|\.\./|\w+:")  # Absolute, outside the data, on a drive, or a URL.
_COUNTER = re.compile(r"\d+|(?<=[ _-])[a-z]$")


class ImageIndex:
    """Finds images by their name and by as many of their folders as agree with a stated path."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._homes: dict[Path, list[Path]] = {}

    def require(self, name: str, listed_in: Path) -> Path:
        """The image that a label file means. It is an error if there is none."""
        if image := self.find(name, listed_in):
            return image
        raise LookdownError(
            f"{listed_in} lists {name}, which is missing from {self.folder.root}. "
            "Restore the image, or remove its entry and its boxes."
        )

    def locate(self, name: str, listed_in: Path) -> Path:
        """As `require`, but the usual places around an annotation file are tried first."""
        name = name.replace("\\", "/")
        if listed_in not in self._homes:
            self._homes[listed_in] = self._usual_places(listed_in)
        homes = self._homes[listed_in]
        if homes and (found := self._by_path.get(f"{homes[0]}/{name}")):
            return found
        return self.folder.first_existing(home / name for home in homes) or self.require(name, listed_in)

    def find(self, name: str, listed_in: Path) -> Path | None:
        """The image that a label file means, or None. A namesake in another folder is not taken for it."""
        *stated, file_name = comparable(name).split("/")
        stated = [part for part in stated if part not in ("", ".", "..")]
        split = split_in(listed_in.stem) or self.folder.split(listed_in)
        agreement = {}
        for image in self._named(file_name):
            if splits_differ(split, self.folder.split(image)):
                continue
            actual = self._folders_of(image)
            shared = _shared_ending(_telling(stated), _telling(actual))
            if shared or not self._is_elsewhere(name, _telling(stated), _telling(actual), listed_in):
                agreement[image] = shared, _shared_ending(stated, actual)
        best = max(agreement.values(), default=None)
        found = [image for image, score in agreement.items() if score == best]
        if len(found) > 1:
            raise LookdownError(
                f"{listed_in} lists {name}, which could be {found[0]} or {found[1]}. "
                "Give its path from the annotation file's folder, or move one of them away."
            )
        return found[0] if found else None

    def _is_elsewhere(self, name: str, stated: list[str], actual: list[str], listed_in: Path) -> bool:
        """Whether an image whose folder is not the stated one is a different image of the same name."""
        if not actual:
            return False  # The images were gathered into one folder.
        if not stated:
            # A bare name lies in the folder of its label file, or in one named after that file.
            hints = [comparable(listed_in.stem).rpartition("instances_")[2], *self._folders_of(listed_in)]
            return set(hints).isdisjoint(actual) and any(self._rivals(hint, actual[-1]) for hint in hints)
        if split_in(stated[-1]) and split_in(actual[-1]):
            return split_in(stated[-1]) != split_in(actual[-1])
        if _FOREIGN_PATH.match(name):
            # The last folder of a foreign path may just be what the data set was called there.
            return self._rivals(stated[-1], actual[-1])
        return stated[-1] not in actual

    def _rivals(self, stated: str, actual: str) -> bool:
        return stated in self._image_folders or are_siblings(stated, actual)

    def _named(self, file_name: str) -> list[Path]:
        """Label Studio writes names as URLs, and puts a prefix on the files that are uploaded to it."""
        if file_name in self._by_name:
            return self._by_name[file_name]
        plain = comparable(unquote(file_name))
        return self._by_name.get(plain) or self._by_name.get(without_upload_prefix(plain), [])

    def _folders_of(self, path: Path) -> list[str]:
        return comparable(self.folder.name(path)).split("/")[:-1]

    def _usual_places(self, listed_in: Path) -> list[Path]:
        part = listed_in.stem.rpartition("_")[2]  # instances_val2017 has its images in val2017.
        below = part, f"images/{part}", f"{part}/images", "", "images"
        places = dict.fromkeys(base / each for each in below for base in (listed_in.parent, self.folder.root))
        return [place for place in places if place.is_dir()]

    @cached_property
    def _by_path(self) -> dict[str, Path]:
        """Spares asking the disk about each image, where the whole folder is listed anyway."""
        return {} if self.folder.only else {str(image): image for image in self.folder.files(*IMAGE_SUFFIXES)}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for image in self.folder.files(*IMAGE_SUFFIXES):
            by_name[comparable(image.name)].append(image)
        return dict(by_name)

    @cached_property
    def _image_folders(self) -> set[str]:
        """The names of the folders that hold images, or whose `images` folder does."""
        images = self.folder.files(*IMAGE_SUFFIXES)
        return {name for image in images for name in _telling(self._folders_of(image))[-1:]}


def splits_differ(split: str | None, other: str | None) -> bool:
    """Whether two things are known to lie in different splits."""
    return None not in (split, other) and split != other


@lru_cache(maxsize=1024)
def are_siblings(folder: str, other: str) -> bool:
    """Whether two folders are members of one series: `flight1` and `flight2`, `site_a` and `site_b`."""
    return folder != other and _COUNTER.sub("#", folder) == _COUNTER.sub("#", other)


def without_upload_prefix(name: str) -> str:
    """`lot.png` for `3f2a9c1d-lot.png`, which is what Label Studio calls it."""
    return _UPLOAD_PREFIX.sub("", name)


def _telling(folders: list[str]) -> list[str]:
    """The folders that tell one image from another, which `images` does not."""
    return [name for name in folders if not is_role(name)]


def _shared_ending(first: list[str], second: list[str]) -> int:
    """How many names two paths have in common, counted from their ends."""
    count = 0
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one != other:
            break
        count += 1
    return count
