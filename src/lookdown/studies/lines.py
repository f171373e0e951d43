"""Finding the line of a study file on which a key stands."""

import bisect
import contextlib
import tomllib
from pathlib import Path
from typing import Any

from lookdown.validation import Place


def place_in_file(path: Path, text: str, place: Place) -> str:
    """The file, the line and the dotted key.

    tomllib keeps no positions, so this looks for the shortest start of the file that holds the key.
    """
    lines = text.split("\n")
    keys = [key for key in place if isinstance(key, str)]

    def depth_by(line: int) -> int:
        for count in range(line, 0, -1):  # A cut inside a value of several lines does not parse.
            if not lines[count - 1].rstrip().endswith(","):
                with contextlib.suppress(tomllib.TOMLDecodeError):
                    return _depth(tomllib.loads("\n".join(lines[:count])), keys)
        return 0

    line = bisect.bisect_left(range(len(lines)), _depth(tomllib.loads(text), keys), key=depth_by)
    return f"{path}{f', line {line}' if line else ''}, {'.'.join(keys)}"


def _depth(table: Any, keys: list[str]) -> int:
    """How many of the keys, in turn, the table holds."""
    if not keys or not isinstance(table, dict):
        return 0
    if keys[0] in table:
        return 1 + _depth(table[keys[0]], keys[1:])
    members = table.get("members")
    nested = [table.get("grid"), *(members.values() if isinstance(members, dict) else ())]
    return max(_depth(each, keys) for each in nested)
