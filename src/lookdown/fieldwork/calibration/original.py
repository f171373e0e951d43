"""The picture that was printed, and whether it has the colours to calibrate with."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.fieldwork.calibration.cells import IS_INNER, cell_means_of_file, to_lab
from lookdown.fieldwork.printing.chart import CHART_TITLE, chart_pixels
from lookdown.patches.pictures import read_picture

_FEWEST_COLOURS = 8
_DISTINCT_DELTA_E = 10
_LEAST_CHROMA = 12
_PRINT_THE_CHART = "Print the chart with `lookdown print --chart --out chart.pdf`, and photograph that."
_PNG_TITLE = b"tEXtTitle\0"
_LARGEST_PRINT_BYTES = 200_000_000


class Original(NamedTuple):
    """A patch or the chart, as its file has it."""

    name: str
    pixels: np.ndarray
    """uint8 [height, width, 3]."""


def read_original(given: str | Path) -> Original:
    """`given` is a patch's file, any picture, a PDF or PNG from `print --chart`, or just the word chart."""
    path = Path(given)
    if str(given) == "chart" and not path.is_file():
        return Original("the chart", chart_pixels())
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_PRINT_BYTES)
    except OSError as error:
        raise LookdownError(
            f"Cannot read {path}: {error.strerror}. Give the picture that was printed, then its photographs."
        ) from error
    if any(mark + CHART_TITLE.encode() in content for mark in (_PNG_TITLE, b"/Title (")):
        return Original(path.name, chart_pixels())
    if content.startswith(b"%PDF") or _PNG_TITLE + b"Patch, " in content:
        raise LookdownError(
            f"{path} is a sheet for printing. Give the patch's own file, which it was made from."
        )
    original = Original(path.name, read_picture(path).pixels)
    _require_colours(original)
    return original


def _require_colours(original: Original) -> None:
    cells = to_lab(cell_means_of_file(original.pixels)[IS_INNER])
    distinct: list[np.ndarray] = []
    for colour in cells:
        if all(np.linalg.norm(colour - other) >= _DISTINCT_DELTA_E for other in distinct):
            distinct.append(colour)
    if len(distinct) < _FEWEST_COLOURS:
        raise LookdownError(
            f"{original.name} has too few colours to calibrate with: seen as 10 x 10 cells it has "
            f"{len(distinct)}, and {_FEWEST_COLOURS} are needed. {_PRINT_THE_CHART}"
        )
    if np.hypot(cells[:, 1], cells[:, 2]).max() < _LEAST_CHROMA:
        raise LookdownError(
            f"{original.name} has too few colours to calibrate with: it is all grey. {_PRINT_THE_CHART}"
        )
