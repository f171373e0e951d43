"""Which image each label file belongs to, and which split a list such as `train.txt` puts it in."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import Folder, comparable, place, read_text, split_in
from lookdown.scenes.readers.image_index import are_siblings, splits_differ, without_upload_prefix


class Paired(NamedTuple):
    """The outcome of matching label files with images."""

    label_of: dict[Path, Path]
    """Each labelled image's label file."""
    orphans: list[Path]
    """The label files that have no image."""


def pair(folder: Folder, files: list[Path], images: list[Path], ending: str = "") -> Paired:
    """Match label files with the images of their name, to which a label file may add `ending`."""
    by_key = defaultdict(list)
    by_stem = defaultdict(list)
    for image in images:
        key = _, stem = _place_and_stem(folder, image)
        by_key[key].append(image)
        by_stem[stem].append(image)
    keys = {file: _place_and_stem(folder, file, ending) for file in files}
    taken = set(keys.values())
    matched_places = {where for where, _ in taken & by_key.keys()}
    paired = Paired({}, [])
    for file, (where, stem) in keys.items():
        found = by_key.get((where, stem), [])
        if not found and where not in matched_places:  # The folders' names do not correspond.
            found = [
                image
                for image in by_stem[stem] or by_stem[without_upload_prefix(stem)]
                if _place_and_stem(folder, image) not in taken
                and not splits_differ(folder.split(file), folder.split(image))
                and not are_siblings(where, _place_and_stem(folder, image)[0])
            ]
        if not found:
            paired.orphans.append(file)
        elif len(found) > 1:
            raise LookdownError(f"{file} could label {found[0]} or {found[1]}. Move one of them away.")
        elif (first := paired.label_of.setdefault(found[0], file)) is not file:
            raise LookdownError(f"{first} and {file} both label {found[0]}. Move one of them away.")
    return paired


def _place_and_stem(folder: Folder, path: Path, ending: str = "") -> tuple[str, str]:
    above, _, name = folder.name(path).rpartition("/")
    return place(above), comparable(name.rpartition(".")[0]).removesuffix(ending)


def pair_all(folder: Folder, files: list[Path], images: list[Path], ending: str = "") -> dict[Path, Path]:
    """Each image's label file, for formats in which a label file without an image is an error."""
    label_of, orphans = pair(folder, files, images, ending)
    if orphans:
        others = f" (nor have {len(orphans) - 1} more label files)" if orphans[1:] else ""
        raise LookdownError(
            f"{orphans[0]} has no image of the same name in {folder.root}{others}. "
            "Restore the image, or remove the label file."
        )
    return label_of


def is_split_list(path: Path) -> bool:
    """Whether a file is named for a split and nothing else, as `train.txt` is."""
    return path.stem.isalpha() and split_in(path.stem) is not None


def listed_names(path: Path) -> list[str]:
    """The lines of a list file, with forward slashes."""
    return [line.strip().replace("\\", "/") for line in read_text(path).splitlines() if line.strip()]


def listed_splits(lists: list[Path]) -> dict[str, str | None]:
    """The split of each name in lists such as `train.txt`. `trainval.txt` yields to the others."""
    splits: dict[str, str | None] = {}
    for path in sorted(filter(is_split_list, lists), key=lambda path: path.stem.lower() != "trainval"):
        splits |= dict.fromkeys(map(comparable, listed_names(path)), split_in(path.stem))
    return splits
