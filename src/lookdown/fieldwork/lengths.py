"""Lengths on paper and in the air, as the user writes them."""

import re

from lookdown.errors import LookdownError
from lookdown.patches.size import Size

_LENGTH = re.compile(r"(-?)(\d+\.?\d*|\.\d+) ?(mm|cm|m|ft|in)")


def metres(text: str, option: str, any_sign: bool = False) -> float:
    match = _LENGTH.fullmatch(str(text).strip().lower())
    if not match or not (any_sign or (float(match[2]) and not match[1])):
        kind = "a number" if any_sign else "a number above zero"
        raise LookdownError(f"{option} is '{text}'. Give {kind} and a unit: mm, cm, m, in or ft.")
    return float(match[1] + match[2]) * Size.parse(f"1{match[3]}").width


def true_size_m(text: str) -> tuple[float, float] | None:
    """Width and height, or None for a size in pixels or as a share of a vehicle."""
    size = Size.parse(text)
    return (size.width, size.height) if size.unit == "m" else None
