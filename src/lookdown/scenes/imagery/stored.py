"""An image file's pixels as they are stored, before they are scaled."""

import math
from pathlib import Path
from typing import Protocol

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.scene import Window

MAX_PIXELS = 40_000_000_000
MAX_SIDE_PX = 1_000_000
MAX_DECODED_PIXELS = 350_000_000
MAX_DECODED_BYTES = 2_000_000_000
SIGNATURE_BYTES = 12
TO_TILED_TIFF = "Convert it to a tiled TIFF, which is read by window: gdal_translate -co TILED=YES IN OUT.tif"


class StoredImage(Protocol):
    """An image file whose header has been read."""

    path: Path
    width: int
    height: int
    gsd_m: float | None
    view_angle_deg: float | None
    nodata: float | None
    stated_white: int | None
    """The white level, where the header gives a depth such as 12 bits."""
    one_channel: bool
    """True where the header shows that the picture is grey."""
    deep: bool
    """True unless the samples are 8-bit."""

    def samples(self, window: Window) -> np.ndarray:
        """[height, width, 3] in the file's own type. It may be a view of a cache: do not write to it."""

    def spread_samples(self) -> np.ndarray:
        """As `samples`, for the whole image, or for a mosaic of parts that reach all edges of a large one."""

    def check(self) -> None:
        """Raise if the file is cut off."""


def unreadable(path: Path, cause: object) -> LookdownError:
    """The error for an image that is missing or cannot be decoded."""
    if not path.exists():
        return LookdownError(f"{path} is missing. Restore the image, or remove its labels.")
    return LookdownError(f"{path} is cut off, damaged or not an image ({cause}). Copy or export it again.")


def refuse_bomb(
    path: Path, size: tuple[int, int], block: tuple[int, int] | None = None, pixel_bytes: int = 4
) -> None:
    """Sizes are width and height. `block` is the part that is decoded at once, if that is not the whole."""
    if math.prod(size) > MAX_PIXELS or max(size) > MAX_SIDE_PX:
        raise LookdownError(
            f"{path} is {size[0]} x {size[1]} px, over the limit of {MAX_PIXELS / 1e9:g} gigapixels or "
            f"{MAX_SIDE_PX:,} px a side. Cut it into parts, as gdal_retile does."
        )
    width, height = block or size
    if width * height > MAX_DECODED_PIXELS or width * height * pixel_bytes > MAX_DECODED_BYTES:
        raise LookdownError(
            f"{path} would decode {width} x {height} px ({width * height * pixel_bytes / 1e9:.1f} GB) at "
            f"once, over the limit of {MAX_DECODED_PIXELS / 1e6:g} megapixels or "
            f"{MAX_DECODED_BYTES / 1e9:g} GB. {TO_TILED_TIFF}"
        )


def cut(pixels: np.ndarray, window: Window) -> np.ndarray:
    """A view of one window of [height, width, ...]."""
    return pixels[window.y : window.y + window.height, window.x : window.x + window.width]
