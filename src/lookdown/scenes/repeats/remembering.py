"""Keeping what a search for overlaps found, since every command on the same images would find it again."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.runs import user_cache
from lookdown.runs.keys import file_key, key_of
from lookdown.scenes.scene import Scene

_FEWEST_SCENES = 100
"""Fewer are searched in a moment."""
Pairs = list[tuple[int, int]]


def remembered(search: Callable[[], Pairs], scenes: Sequence[Scene], question: object) -> Pairs:
    """`search()`, or its earlier answer to the same `question`, a JSON value, about the same pixels."""
    if len(scenes) < _FEWEST_SCENES:
        return search()
    try:
        name = "overlaps-" + key_of(_code_key(), question, [scene.raster.fingerprint() for scene in scenes])
    except LookdownError:  # A damaged image is reported by whatever goes on to use it.
        return search()
    if stored := user_cache.read(name):
        return [(first, second) for first, second in json.loads(stored)]
    pairs = search()
    user_cache.write(name, json.dumps(pairs).encode())
    return pairs


@cache
def _code_key() -> str:
    """A changed search must not be given the answers of an earlier one."""
    here = Path(__file__).parent
    return key_of([file_key(file) for file in [*sorted(here.glob("*.py")), here.parent / "thumbnails.py"]])
