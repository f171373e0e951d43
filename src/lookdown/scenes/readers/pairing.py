"""Which image a label file or a file name means."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import Folder, comparable, place, read_text, split_in


class ImageIndex:
    """Images by name, for annotations whose paths belong to the machine that made them."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for image in self.folder.images:
            by_name[comparable(image.name)].append(image)
        return by_name

    def find(self, name: str, listed_in: Path) -> Path | None:
        split = split_in(listed_in.stem) or self.folder.split(listed_in)
        found = self._by_name.get(comparable(name.rpartition("/")[2]), [])
        found = [image for image in found if not _differ(split, self.folder.split(image))]
        if len(found) > 1:
            raise LookdownError(
                f"{listed_in} lists {name}, which could be {found[0]} or {found[1]}. "
                "Give its path from the annotation file's folder, or move one of them away."
            )
        return found[0] if found else None

    def require(self, name: str, listed_in: Path) -> Path:
        if image := self.find(name, listed_in):
            return image
        raise LookdownError(
            f"{listed_in} lists {name}, which is missing from {self.folder.root}. "
            "Restore the image, or remove its entry and its boxes."
        )


def _differ(split: str | None, other: str | None) -> bool:
    return None not in (split, other) and split != other


def _key(folder: Folder, path: Path, ending: str = "") -> tuple[str, str]:
    above, _, name = folder.name(path).rpartition("/")
    return place(above), comparable(name.rpartition(".")[0]).removesuffix(ending)


def pair(
    folder: Folder, files: list[Path], images: list[Path], ending: str = ""
) -> tuple[dict[Path, Path], list[Path]]:
    """Each image's label file, whose name may add `ending`, and the label files that have no image."""
    by_place, by_stem = defaultdict(list), defaultdict(list)
    for image in images:
        key = _key(folder, image)
        by_place[key].append(image)
        by_stem[key[1]].append(image)
    keys = {file: _key(folder, file, ending) for file in files}
    taken, labelled_places = set(keys.values()), {key[0] for key in keys.values() if key in by_place}
    pairs: dict[Path, Path] = {}
    orphans = []
    for file, key in keys.items():
        found = by_place.get(key, [])
        if not found and key[0] not in labelled_places:  # The folders' names do not correspond.
            found = [image for image in by_stem[key[1]] if _key(folder, image) not in taken]
            found = [image for image in found if not _differ(folder.split(file), folder.split(image))]
        if not found:
            orphans.append(file)
        elif len(found) > 1:
            raise LookdownError(f"{file} could label {found[0]} or {found[1]}. Move one of them away.")
        elif pairs.setdefault(found[0], file) is not file:
            raise LookdownError(f"{pairs[found[0]]} and {file} both label {found[0]}. Move one of them away.")
    return pairs, orphans


def pair_all(folder: Folder, files: list[Path], images: list[Path], ending: str = "") -> dict[Path, Path]:
    """For formats in which every label file has its image."""
    pairs, orphans = pair(folder, files, images, ending)
    if orphans:
        others = f" (nor have {len(orphans) - 1} more label files)" if orphans[1:] else ""
        raise LookdownError(
            f"{orphans[0]} has no image of the same name in {folder.root}{others}. "
            "Restore the image, or remove the label file."
        )
    return pairs


def is_split_list(path: Path) -> bool:
    return path.stem.isalpha() and split_in(path.stem) is not None


def listed_names(path: Path) -> list[str]:
    return [line.strip().replace("\\", "/") for line in read_text(path).splitlines() if line.strip()]


def listed_splits(lists: list[Path]) -> dict[str, str | None]:
    """The split of each name in lists such as `train.txt`. `trainval.txt` yields to the others."""
    splits: dict[str, str | None] = {}
    for path in sorted(filter(is_split_list, lists), key=lambda path: path.stem.lower() != "trainval"):
        splits |= dict.fromkeys(map(comparable, listed_names(path)), split_in(path.stem))
    return splits
