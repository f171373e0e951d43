"""The colours that the non-printability score draws a texture towards."""

import itertools
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

Colour = tuple[float, float, float]
PALETTES = {
    # Inks reach neither pure primaries nor pure black, so the grid stops short of both.
    "colour": list(itertools.product((0.1, 0.5, 0.9), repeat=3))
    + [(level,) * 3 for level in (0.3, 0.7, 1.0)],
    "grey": [(level,) * 3 for level in (0.0, 0.05, 0.1, 0.9, 0.95, 1.0)],
}


def _palette(given: Any) -> Any:
    """A name stays a name. A file becomes its colours, so that a patch's recipe holds them."""
    if isinstance(given, str) and given in PALETTES:
        return given
    rows = _lines(Path(given)) if isinstance(given, str | Path) else given
    if not isinstance(rows, list | tuple) or not rows:
        raise ValueError("a palette is colour, grey, a file, or a list of one colour or more")
    colours = [_colour(row) for row in rows]
    written = [colour for colour, row in zip(colours, rows, strict=True) if not _is_hex(row)]
    top = 255 if any(value > 1 for colour in written for value in colour) else 1
    return [
        tuple(value / (255 if _is_hex(row) else top) for value in colour)
        for colour, row in zip(colours, rows, strict=True)
    ]


def _lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{path} is not colour, grey or a file of colours that can be read ({error})"
        ) from error


def _is_hex(row: Any) -> bool:
    return isinstance(row, str) and re.fullmatch("#[0-9a-fA-F]{6}", row) is not None


def _numbers_in(row: Any) -> Any:
    if _is_hex(row):
        return bytes.fromhex(row[1:])
    return re.findall(r"[^\s,;]+", row) if isinstance(row, str) else row


def _colour(row: Any) -> Colour:
    try:
        red, green, blue = map(float, _numbers_in(row))
        if all(0 <= value <= 255 for value in (red, green, blue)):
            return red, green, blue
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"{row!r} is not a colour. Give #rrggbb, or red, green and blue from 0 to 1 or from 0 to 255"
    )


Palette = Annotated[str | list[Colour], BeforeValidator(_palette)]
