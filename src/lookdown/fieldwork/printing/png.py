"""A print as a PNG whose dpi gives its true size."""

import io
import math
from itertools import pairwise

import numpy as np
from PIL import Image

from lookdown.errors import LookdownError
from lookdown.fieldwork.printing.artwork import MM_AN_INCH, Artwork, Picture
from lookdown.scenes.own_output import png_mark

_DEFAULT_DPI = 150
_MOST_PIXELS = 500_000_000
"""The sheet takes four bytes of memory for each."""


def dpi_for(artwork: Artwork, asked: int | None) -> int:
    """The resolution that was asked for, if it keeps every pixel of the patch, or a default that does."""
    needed = max(
        math.ceil(MM_AN_INCH * max(pixels.shape[1] / area.width, pixels.shape[0] / area.height))
        for pixels, area in artwork.pictures
    )
    if asked is None:
        return max(_DEFAULT_DPI, needed)
    if asked < needed:
        raise LookdownError(f"--dpi {asked} would drop some of the patch's pixels. Give {needed} or more.")
    return asked


def png_of(artwork: Artwork, dpi: int, title: str) -> bytes:
    """The file. Every pixel of the patch becomes a block of exactly its colour."""
    # A PNG stores its resolution as whole pixels a metre.
    px_a_mm = round(1000 * dpi / MM_AN_INCH) / 1000
    size = round(artwork.width_mm * px_a_mm), round(artwork.height_mm * px_a_mm)
    if math.prod(size) > _MOST_PIXELS:
        raise LookdownError(
            f"At {dpi} dpi this print is {math.prod(size) / 1e6:.0f} megapixels, over the limit of "
            f"{_MOST_PIXELS / 1e6:.0f}. Give a lower --dpi, or write a PDF."
        )
    sheet = Image.new("RGB", size, "white")
    for picture in artwork.pictures:
        _paste(sheet, picture, px_a_mm)
    chunks = png_mark()
    chunks.add_text("Title", title)
    chunks.add(b"sRGB", b"\0")
    file = io.BytesIO()
    sheet.save(file, "PNG", dpi=(dpi, dpi), pnginfo=chunks)
    return file.getvalue()


def _paste(sheet: Image.Image, picture: Picture, px_a_mm: float) -> None:
    """A row of the picture at a time, or the sheet would be held in memory twice."""
    x, y, width, height = picture.area
    left, top, right, bottom = (round(mm * px_a_mm) for mm in (x, y, x + width, y + height))
    edges = np.linspace(top, bottom, len(picture.pixels) + 1).round().astype(int).tolist()
    for row, (start, end) in zip(picture.pixels, pairwise(edges), strict=True):
        if end > start:
            blocks = Image.fromarray(row[None]).resize((right - left, end - start), Image.Resampling.NEAREST)
            sheet.paste(blocks, (left, start))
