"""Which larger scene or clip each image came from, judged by its name."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from posixpath import splitext

from lookdown.errors import LookdownError
from lookdown.scenes.chip_names import parent_stems
from lookdown.scenes.readers.folder import place, split_in

_NUMBERED_WORD = re.compile(r"\d[^\W_]*")
_COUNTER = re.compile(r"[\W_]*\d")
_CAMERA_PREFIX_SHARE = 0.9


def sources_by_prefix(names: Sequence[str], splits: Sequence[str | None]) -> list[str]:
    """`depot_0_0_128_128` is from `depot`, `DJI_0005-0018` from `DJI_0005`, and `MOS74` from `MOS`.

    A prefix with no number that nearly all of a split shares, like `IMG`, is a camera's and groups nothing.
    """
    folders = [name.rpartition("/")[0] for name in names]
    stems = [splitext(name.rpartition("/")[2])[0] for name in names]
    parents = parent_stems(stems)
    numbered_prefixes = _numbered_prefixes(parents)
    series_folders = [""] * len(names) if _folders_cut_across_pictures(folders, stems, parents) else folders
    series = [_series(folder, parent) for folder, parent in zip(series_folders, parents, strict=True)]
    # The chips and copies of one picture count once, or they would pass for a series.
    pictures = set(zip(splits, series, parents, strict=True))
    in_series = Counter((split, name) for split, name, _ in pictures)
    in_split = Counter(split for split, _, _ in pictures)

    def source(index: int) -> str:
        stem, split = stems[index], splits[index]
        if prefix := numbered_prefixes[index]:
            return prefix
        if series[index] and 1 < in_series[split, series[index]] < _CAMERA_PREFIX_SHARE * in_split[split]:
            return series[index]
        if parents[index] != stem:  # Without the folder, since its chips can lie in different splits.
            return parents[index]
        return f"{place(folders[index])}/{stem}".removeprefix("/")

    return [source(index) for index in range(len(names))]


def _folders_cut_across_pictures(folders: list[str], stems: list[str], parents: list[str]) -> bool:
    """Whether one picture's chips lie in several folders, so that a folder is no place or flight.

    Where a name comes again in another folder, each folder counts for itself, and namesakes are unrelated.
    """
    places = list(map(_without_splits, folders))
    names_restart = len(set(zip(places, stems, strict=True))) > len(set(stems))
    return not names_restart and len(set(zip(places, parents, strict=True))) > len(set(parents))


def _numbered_prefixes(stems: list[str]) -> list[str | None]:
    """Up to the first number that tells images apart (so past a shared date), but never the last one."""
    choices = [[stem[: word.end()] for word in _NUMBERED_WORD.finditer(stem)][:-1] for stem in stems]
    prefixes: list[str | None] = [None] * len(stems)
    for depth in range(max(map(len, choices), default=0)):
        prefixes = [own[min(depth, len(own) - 1)] if own else None for own in choices]
        if len(set(prefixes)) > 1:
            break
    return prefixes


def _series(folder: str, stem: str) -> str:
    """The folder and the text before the counter."""
    before_counter = _COUNTER.split(stem, maxsplit=1)[0]
    return "/".join(part for part in (*_without_splits(folder), before_counter) if part not in ("", "."))


@lru_cache(maxsize=1024)
def _without_splits(folder: str) -> tuple[str, ...]:
    return tuple(part for part in place(folder).split("/") if not split_in(part))


def sources_by_pattern(names: Sequence[str], pattern: str) -> list[str]:
    """What the pattern's first group, or all of it, matches in a file's name (its path, given a `/`)."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise LookdownError(f"--group-by {pattern} is not a regular expression: {error}.") from error
    sources = []
    for name in names:
        found = expression.search(name if "/" in pattern else name.rpartition("/")[2])
        source = found and found[1 if expression.groups else 0]
        if not source:
            raise LookdownError(
                f"--group-by {pattern} finds nothing in {name}. Give a pattern that matches the scene's "
                "part of every file name, such as '^[^_]+'."
            )
        sources.append(source)
    return sources
