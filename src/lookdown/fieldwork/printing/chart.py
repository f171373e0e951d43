"""The calibration chart: 10 x 10 cells of known colours, with a slanted square in the middle.

People keep printed charts, so this picture must never change. A different chart needs a different title.
"""

import itertools
from functools import cache

import numpy as np

from lookdown.scenes.srgb import to_linear, to_srgb

CHART_TITLE = "Calibration chart"
DEFAULT_CHART_SIZE = "140mm"
"""With its markers, it fits one sheet of A4 or letter paper."""
_CELLS = 10
_CELL_PX = 80
_COLOUR_LEVELS = (0, 85, 170, 255)
_GREY_STEPS = 16
_GREY_ROWS = (1, 8)
_MIDDLE = range(3, 7)
"""The rows and columns of the cells that the slanted square and its ground take."""
_REFERENCE_CELLS = ((0, 0), (0, 9), (9, 0), (9, 9), (4, 2), (5, 7), (2, 5), (7, 4))
"""These have one grey, so that light which falls unevenly on the chart shows."""
_REFERENCE_GREY = 153
_SQUARE_SIDE_CELLS = 2.2
_SLANT_DEG = 6
# Moderate contrast, so that a sharpening camera's halos are not clipped on either side.
_SQUARE_GREY = 68
_SQUARE_GROUND_GREY = 187


@cache
def chart_pixels() -> np.ndarray:
    """uint8 [800, 800, 3]. Do not write to it."""
    pixels = _cell_colours().repeat(_CELL_PX, axis=0).repeat(_CELL_PX, axis=1)
    middle = slice(_MIDDLE.start * _CELL_PX, _MIDDLE.stop * _CELL_PX)
    pixels[middle, middle] = _slanted_square(len(_MIDDLE) * _CELL_PX)[..., None]
    return pixels


def _cell_colours() -> np.ndarray:
    """uint8 [10, 10, 3]: the grey steps, the reference greys, and 60 colours in the cells that are left."""
    cells = np.zeros((_CELLS, _CELLS, 3), np.uint8)
    is_free = np.ones((_CELLS, _CELLS), bool)
    is_free[np.ix_(_MIDDLE, _MIDDLE)] = False
    # The rows hold alternate steps and run opposite ways, so uneven light is not taken for a tone curve.
    greys = np.linspace(0, 255, _GREY_STEPS).round()
    for row, steps in zip(_GREY_ROWS, (greys[::2], greys[::-2]), strict=True):
        cells[row, 1:-1] = steps[:, None]
        is_free[row, 1:-1] = False
    for cell in _REFERENCE_CELLS:
        cells[cell] = _REFERENCE_GREY
        is_free[cell] = False
    colours = np.array([rgb for rgb in itertools.product(_COLOUR_LEVELS, repeat=3) if len(set(rgb)) > 1])
    # A stride that shares no factor with their number scatters every hue over the chart, for the same reason.
    cells[is_free] = colours[np.arange(len(colours)) * 23 % len(colours)]
    return cells


def _slanted_square(side_px: int) -> np.ndarray:
    """uint8 [side_px, side_px]. A slanted edge crosses pixels at every phase, which shows the blur."""
    y, x = np.mgrid[:side_px, :side_px] + 0.5 - side_px / 2
    cos, sin = np.cos(np.radians(_SLANT_DEG)), np.sin(np.radians(_SLANT_DEG))
    from_centre_px = np.maximum(abs(x * cos + y * sin), abs(y * cos - x * sin))
    covered = (_SQUARE_SIDE_CELLS * _CELL_PX / 2 - from_centre_px + 0.5).clip(0, 1)
    square, ground = to_linear(np.array([_SQUARE_GREY, _SQUARE_GROUND_GREY]) / 255)
    return (255 * to_srgb(ground + covered * (square - ground))).round().astype(np.uint8)
