"""Which of a file's bands are shown as red, green and blue."""

from collections.abc import Sequence
from pathlib import Path

from lookdown.errors import LookdownError

_COLOURS = ("red", "green", "blue")


def chosen_bands(path: Path, bands: Sequence[int], count: int) -> list[int]:
    """The user's choice as three band numbers from 1, for a file that has `count` bands."""
    if max(bands) > count:
        raise LookdownError(f"{path} has no band {max(bands)}. Give --bands numbers from 1 to {count}.")
    return list(bands) if len(bands) == 3 else [bands[0]] * 3


def marked_bands(path: Path, marks: Sequence[str], descriptions: Sequence[str | None]) -> list[int]:
    """Three band numbers from 1, by GDAL's colour interpretation of each band or by the bands' names."""
    # Names come first: GDAL marks the first three bands of an 8-bit file as RGB unless it is told otherwise.
    for names in ([str(description).strip().lower() for description in descriptions], list(marks)):
        if set(_COLOURS) <= set(names):
            return [names.index(colour) + 1 for colour in _COLOURS]
    picture = [number for number, mark in enumerate(marks, start=1) if mark != "alpha"]
    if len(picture) == 1:
        return picture * 3
    if len(picture) == 3:
        return picture
    raise LookdownError(
        f"{path} has {len(marks)} bands and does not say which are red, green and blue. Name them with "
        "--bands: 3,2,1 for blue, green, red and near infrared; 1,2,3 for red first; or one number for grey."
    )
