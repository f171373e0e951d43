"""What goes on the paper, in millimetres from its top left: the patch, and any markers."""

import io
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from lookdown.errors import LookdownError
from lookdown.fieldwork.locating.markers import FIRST_ID, SQUARE_SHARE, marker_pixels
from lookdown.patches.controls import noise

MM_AN_INCH = 25.4
_DEFAULT_DPI = 150
_MOST_PIXELS = 500_000_000
"""The sheet takes four bytes of memory for each."""
_CONTROL_CELL_MM, _FEWEST_CONTROL_CELLS = 50, 16


class Area(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Picture(NamedTuple):
    pixels: np.ndarray
    """uint8 [height, width, 3]."""
    area: Area


@dataclass(frozen=True)
class Artwork:
    width_mm: float
    height_mm: float
    pictures: list[Picture]
    """The patch comes first."""

    @classmethod
    def of(cls, pixels: np.ndarray, width_mm: float, height_mm: float, markers_of: str | None) -> "Artwork":
        """`markers_of` is "patch", "control", or None for no markers."""
        side = SQUARE_SHARE * min(width_mm, height_mm) if markers_of else 0
        pictures = [Picture(pixels, Area(0, side, width_mm, height_mm))]
        if markers_of:
            right, below = width_mm - side, side + height_mm
            corners = enumerate([(0, 0), (right, 0), (right, below), (0, below)], FIRST_ID[markers_of])
            pictures += [Picture(marker_pixels(number), Area(x, y, side, side)) for number, (x, y) in corners]
        return cls(width_mm, height_mm + 2 * side, pictures)


def random_control(pixels: np.ndarray, width_mm: float, height_mm: float, seed: int) -> np.ndarray:
    """Noise on the patch's own grid, or on a coarser one where a drone would see only grey."""
    rows, columns = (
        min(own, max(round(side_mm / _CONTROL_CELL_MM), _FEWEST_CONTROL_CELLS))
        for own, side_mm in zip(pixels.shape[:2], (height_mm, width_mm), strict=True)
    )
    return noise(rows, columns, seed)


def png_of(artwork: Artwork, dpi: int | None) -> tuple[bytes, int]:
    """The file and its dpi. Every pixel of the patch becomes a block of exactly its colour."""
    needed = max(
        math.ceil(MM_AN_INCH * max(pixels.shape[1] / area.width, pixels.shape[0] / area.height))
        for pixels, area in artwork.pictures
    )
    dpi = max(_DEFAULT_DPI, needed) if dpi is None else dpi
    if dpi < needed:
        raise LookdownError(f"--dpi {dpi} would drop some of the patch's pixels. Give {needed} or more.")
    # A PNG stores whole pixels a metre.
    px_a_mm = round(1000 * dpi / MM_AN_INCH) / 1000
    size = round(artwork.width_mm * px_a_mm), round(artwork.height_mm * px_a_mm)
    if math.prod(size) > _MOST_PIXELS:
        raise LookdownError(
            f"At {dpi} dpi this print is {math.prod(size) / 1e6:.0f} megapixels, over the limit of "
            f"{_MOST_PIXELS / 1e6:.0f}. Give a lower --dpi, or write a PDF."
        )
    sheet = Image.new("RGB", size, "white")
    for pixels, (x, y, width, height) in artwork.pictures:
        left, top, right, bottom = (round(mm * px_a_mm) for mm in (x, y, x + width, y + height))
        # A row at a time, or the sheet would be held twice.
        edges = np.linspace(top, bottom, len(pixels) + 1).round().astype(int).tolist()
        for row, start, end in zip(pixels[:, None], edges, edges[1:], strict=False):
            if end > start:
                blocks = Image.fromarray(row).resize((right - left, end - start), Image.Resampling.NEAREST)
                sheet.paste(blocks, (left, start))
    # PNG's own mark for sRGB. An ICC profile would hold the time, so no two files would be the same.
    file, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    chunks.add(b"sRGB", b"\0")
    sheet.save(file, "PNG", dpi=(dpi, dpi), pnginfo=chunks)
    return file.getvalue(), dpi
