"""Image files and arrays as rasters: float RGB, read by window."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.progress import track
from lookdown.runs.keys import file_digest
from lookdown.scenes.imagery.depth import DeepScale
from lookdown.scenes.imagery.geotiff import SIGNATURES, Tiff
from lookdown.scenes.imagery.photo import Photo
from lookdown.scenes.imagery.stored import StoredImage, cut, unreadable
from lookdown.scenes.scene import Raster, Window

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


@dataclass(frozen=True, eq=False)
class ArrayRaster:
    pixels: np.ndarray
    """uint8 [height, width, 3]."""

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        return self.pixels.shape[0]

    def read(self, window: Window) -> np.ndarray:
        _require_inside(window, self)
        return _from_8_bit(cut(self.pixels, window))

    def fingerprint(self) -> str:
        return f"{hashlib.sha256(self.pixels.tobytes()).hexdigest()}:{self.width}"


class FileRaster:
    def __init__(self, image: StoredImage, scale: DeepScale) -> None:
        self.image, self._scale = image, scale
        self.width, self.height = image.width, image.height

    @property
    def white(self) -> int:
        """The stored value that reads as 1."""
        return self._scale.white if self.image.deep else 255

    def read(self, window: Window) -> np.ndarray:
        _require_inside(window, self)
        samples = self.image.samples(window)
        if not self.image.deep:
            return _from_8_bit(samples)
        return np.ascontiguousarray(self._scale.apply(samples, self.image.nodata).transpose(2, 0, 1))

    def fingerprint(self) -> str:
        return f"{self._digest}:{self.white}"

    @cached_property
    def _digest(self) -> str:
        try:
            return file_digest(self.image.path)
        except OSError as error:
            raise unreadable(self.image.path, error) from error


def open_raster(path: str | Path) -> FileRaster:
    return open_rasters([Path(path)])[0]


def open_rasters(paths: Sequence[Path]) -> list[FileRaster]:
    """Read the files' headers only. Those with more than 8 bits share one scale."""
    images = [_open_stored(path) for path in track(paths, "Opening images", len(paths))]
    scale = DeepScale(images)
    return [FileRaster(image, scale) for image in images]


def _open_stored(path: Path) -> StoredImage:
    """By content, since extensions lie."""
    try:
        with path.open("rb", buffering=0) as file:
            signature = file.read(4)
    except OSError as error:
        raise unreadable(path, error) from error
    return Tiff(path) if signature in SIGNATURES else Photo(path)


def to_8_bit(image: Any) -> np.ndarray:
    """uint8 [height, width, 3], from float [3, height, width] in an array or a tensor on the CPU."""
    return (np.asarray(image).clip(0, 1) * 255).round().transpose(1, 2, 0).astype(np.uint8, order="C")


def _from_8_bit(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels.transpose(2, 0, 1), np.float32(255), order="C")


def _require_inside(window: Window, raster: Raster) -> None:
    """Slicing and GDAL would both shrink the window without notice."""
    x, y, width, height = window
    if min(x, y) < 0 or x + width > raster.width or y + height > raster.height:
        raise ValueError(f"{window} is not inside {raster.width} x {raster.height} px")
