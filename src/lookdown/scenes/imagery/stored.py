"""An image file's pixels as they are stored, before they are scaled."""

from pathlib import Path
from typing import Protocol

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.scene import Window

MAX_DECODED_PIXELS = 350_000_000


class StoredImage(Protocol):
    path: Path
    width: int
    height: int
    gsd_m: float | None
    nodata: float | None
    deep: bool
    """True unless the samples are 8-bit."""

    def samples(self, window: Window) -> np.ndarray:
        """[height, width, 3] in the file's own type. It may be a view of a cache: do not write to it."""

    def check(self) -> None:
        """Raise if the file is cut off."""


def unreadable(path: Path, cause: object) -> LookdownError:
    if not path.exists():
        return LookdownError(f"{path} is missing. Restore the image, or remove its labels.")
    return LookdownError(f"{path} is cut off, damaged or not an image ({cause}). Copy or export it again.")


def refuse_bomb(path: Path, width: int, height: int) -> None:
    if width * height > MAX_DECODED_PIXELS:
        raise LookdownError(
            f"{path} would decode {width} x {height} px at once, over the limit of {MAX_DECODED_PIXELS:,}. "
            "Convert it to a tiled TIFF, which is read by window: gdal_translate -co TILED=YES IN OUT.tif"
        )


def cut(pixels: np.ndarray, window: Window) -> np.ndarray:
    return pixels[window.y : window.y + window.height, window.x : window.x + window.width]
