"""What goes on the paper, in millimetres from its top left: the patch, and any markers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookdown.fieldwork.locating.markers import FIRST_ID, SQUARE_SHARE, marker_pixels
from lookdown.patches.controls import noise
from lookdown.results.field import Role
from lookdown.units import METRES_PER

MM_AN_INCH = 1000 * METRES_PER["in"]
_CONTROL_CELL_MM = 50
_FEWEST_CONTROL_CELLS = 16


class Area(NamedTuple):
    """A rectangle on the paper, in millimetres."""

    x: float
    y: float
    width: float
    height: float


class Picture(NamedTuple):
    """Pixels, and the part of the paper that they are stretched over."""

    pixels: np.ndarray
    """uint8 [height, width, 3]."""
    area: Area


@dataclass(frozen=True)
class Artwork:
    """A whole print, before it is divided among pages."""

    width_mm: float
    height_mm: float
    pictures: list[Picture]
    """The patch comes first."""

    @classmethod
    def of(cls, pixels: np.ndarray, width_mm: float, height_mm: float, markers_of: Role | None) -> Artwork:
        """A patch of this size, with the markers of that role above and below it, or with none."""
        if markers_of is None:
            return cls(width_mm, height_mm, [Picture(pixels, Area(0, 0, width_mm, height_mm))])
        side = SQUARE_SHARE * min(width_mm, height_mm)
        right = width_mm - side
        below = side + height_mm
        pictures = [Picture(pixels, Area(0, side, width_mm, height_mm))]
        for number, (x, y) in enumerate([(0, 0), (right, 0), (right, below), (0, below)]):
            pictures.append(Picture(marker_pixels(FIRST_ID[markers_of] + number), Area(x, y, side, side)))
        return cls(width_mm, height_mm + 2 * side, pictures)


def random_control(pixels: np.ndarray, width_mm: float, height_mm: float, seed: int) -> np.ndarray:
    """Noise on the patch's own grid, or on a coarser one where a drone would see only grey."""

    def cells(patch_cells: int, side_mm: float) -> int:
        return min(patch_cells, max(round(side_mm / _CONTROL_CELL_MM), _FEWEST_CONTROL_CELLS))

    return noise(cells(pixels.shape[0], height_mm), cells(pixels.shape[1], width_mm), seed)
