"""Which larger scene or clip each image came from, judged by its name."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import place, split_in

_ROBOFLOW_COPY = re.compile(r"(_(jpe?g|png|tiff?|bmp|webp))?\.rf\.\w+$", re.I)
_NUMBERED_WORD = re.compile(r"\d[^\W_]*")
_COUNTER_SHARE = 0.9


def sources_by_prefix(names: Sequence[str], splits: Sequence[str | None]) -> list[str]:
    """`4694_257_513` is from `4694`, `DJI_0005-0018` from `DJI_0005`, and `MOS74` from `MOS`.

    A prefix with no number that nearly all of a split shares, like `IMG`, is a camera's and groups nothing.
    """
    paths = [PurePosixPath(name) for name in names]
    stems = [_ROBOFLOW_COPY.sub("", path.stem) for path in paths]
    series = [_series(path, stem) for path, stem in zip(paths, stems, strict=True)]
    in_series, in_split = Counter(zip(splits, series, strict=True)), Counter(splits)
    sources = []
    for path, stem, numbered, name, split in zip(
        paths, stems, _numbered_prefixes(stems), series, splits, strict=True
    ):
        shared = name and 1 < in_series[split, name] < _COUNTER_SHARE * in_split[split]
        # Roboflow's copies of one picture can lie in different splits.
        alone = stem if stem != path.stem else f"{place(str(path.parent))}/{stem}".removeprefix("./")
        sources.append(numbered or (name if shared else alone.removeprefix("/")))
    return sources


def _numbered_prefixes(stems: list[str]) -> list[str | None]:
    """Up to the first number that tells images apart (so past a shared date), but never the last one."""
    ends = [[word.end() for word in _NUMBERED_WORD.finditer(stem)][:-1] for stem in stems]
    prefixes: list[str | None] = [None] * len(stems)
    for depth in range(max(map(len, ends), default=0)):
        prefixes = [stem[: e[: depth + 1][-1]] if e else None for stem, e in zip(stems, ends, strict=True)]
        if len(set(prefixes)) > 1:
            break
    return prefixes


def _series(path: PurePosixPath, stem: str) -> str:
    """The folder and the text before the counter."""
    folders = [part for part in place(str(path.parent)).split("/") if not split_in(part)]
    return "/".join(part for part in [*folders, re.split(r"[\W_]*\d", stem)[0]] if part not in ("", "."))


def sources_by_pattern(names: Sequence[str], pattern: str) -> list[str]:
    """What the pattern's first group, or all of it, matches in a file's name (its path, given a `/`)."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise LookdownError(f"--group-by {pattern} is not a regular expression: {error}.") from error
    sources = []
    for name in names:
        found = expression.search(name if "/" in pattern else name.rpartition("/")[2])
        source = found and found[min(expression.groups, 1)]
        if not source:
            raise LookdownError(
                f"--group-by {pattern} finds nothing in {name}. Give a pattern that matches the scene's "
                "part of every file name, such as '^[^_]+'."
            )
        sources.append(source)
    return sources
