"""Image files and arrays as rasters: float RGB, read by window."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lookdown.errors import LookdownError
from lookdown.progress import track
from lookdown.runs.keys import file_digest
from lookdown.scenes.imagery.depth import Levels, measure_levels
from lookdown.scenes.imagery.photo import Photo
from lookdown.scenes.imagery.stored import SIGNATURE_BYTES, StoredImage, cut, unreadable
from lookdown.scenes.imagery.windowed import WindowedImage, driver_for
from lookdown.scenes.scene import Raster, Scene, Window

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo"),
    *(".png", ".tif", ".tiff", ".bmp", ".webp", ".avif", ".heic", ".heif"),
    *(".jp2", ".j2k", ".j2c", ".jpf", ".jpx", ".jpeg2000"),
    *(".pgm", ".ppm", ".pnm"),
)
_GREY_TOLERANCE = 2.5 / 255  # Lossy formats leave the channels of a grey picture a level or two apart.
_GLANCE_PX = 32
_MAX_MEASURED_FILES = 100


@dataclass(frozen=True, eq=False)
class ArrayRaster:
    """A picture in memory."""

    pixels: np.ndarray
    """[height, width, 3]: uint8, or float32 from 0 to 1."""

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        return self.pixels.shape[0]

    @cached_property
    def grey(self) -> bool:
        return _is_grey(self.pixels, 255 if self.pixels.dtype == np.uint8 else 1)

    def read(self, window: Window) -> np.ndarray:
        _require_inside(window, self)
        pixels = cut(self.pixels, window)
        return _from_8_bit(pixels) if pixels.dtype == np.uint8 else pixels.transpose(2, 0, 1).copy()

    def fingerprint(self) -> str:
        return f"{hashlib.sha256(self.pixels.tobytes()).hexdigest()}:{self.width}"


class FileRaster:
    """A picture in a file. Its pixels depend on that file and on the two options, and on nothing else."""

    def __init__(self, path: Path, bands: Sequence[int] | None, white_level: float | None) -> None:
        self.image = _open_stored(path, bands)
        self.width = self.image.width
        self.height = self.image.height
        self._bands = bands
        self._given_white = white_level

    @property
    def white(self) -> float:
        """The stored value that reads as 1."""
        return self._levels.white if self.image.deep else 255

    @cached_property
    def grey(self) -> bool:
        if self.image.one_channel:
            return True
        return _is_grey(self.image.spread_samples(), self.white)

    def read(self, window: Window) -> np.ndarray:
        _require_inside(window, self)
        samples = self.image.samples(window)
        return self._levels.apply(samples) if self.image.deep else _from_8_bit(samples)

    def fingerprint(self) -> str:
        fingerprint = f"{self._digest}:{self.white:g}"
        return f"{fingerprint}:{list(self._bands)}" if self._bands else fingerprint

    @cached_property
    def _levels(self) -> Levels:
        white = self._given_white or self.image.stated_white
        samples = self.image.spread_samples()
        return measure_levels(self.image.path, samples, self.image.nodata, white)

    @cached_property
    def _digest(self) -> str:
        try:
            return file_digest(self.image.path)
        except OSError as error:
            raise unreadable(self.image.path, error) from error


def open_raster(
    path: str | Path, *, bands: Sequence[int] | None = None, white_level: float | None = None
) -> FileRaster:
    """One file, as `open_rasters` opens it."""
    return open_rasters([Path(path)], bands=bands, white_level=white_level)[0]


def open_rasters(
    paths: Sequence[Path], *, bands: Sequence[int] | None = None, white_level: float | None = None
) -> list[FileRaster]:
    """Read the files' headers only.

    `bands` numbers the red, green and blue bands from 1, or gives one band for grey. `white_level` is the
    stored value that reads as white in files of more than 8 bits.
    """
    if bands is not None and (len(bands) not in (1, 3) or not all(_is_band_number(band) for band in bands)):
        raise LookdownError(
            f"--bands is {','.join(map(str, bands))}. Give the numbers of the red, green and blue bands, "
            "counted from 1, such as 3,2,1; or one number for grey."
        )
    if white_level is not None and not 0 < white_level < math.inf:
        raise LookdownError(f"--white-level is {white_level}. Give the stored value of white, such as 2047.")
    return [FileRaster(path, bands, white_level) for path in track(paths, "Opening images", len(paths))]


def white_levels(scenes: Sequence[Scene]) -> list[float]:
    """The levels of the files that have more than 8 bits, the commonest first. Up to 100 are measured."""
    deep = [
        scene.raster for scene in scenes if isinstance(scene.raster, FileRaster) and scene.raster.image.deep
    ]
    step = max(math.ceil(len(deep) / _MAX_MEASURED_FILES), 1)
    return [level for level, _ in Counter(raster.white for raster in deep[::step]).most_common()]


def to_8_bit(image: ArrayLike) -> np.ndarray:
    """uint8 [height, width, 3], from float [3, height, width] in an array or a tensor on the CPU."""
    return (np.asarray(image).clip(0, 1) * 255).round().transpose(1, 2, 0).astype(np.uint8, order="C")


def _is_band_number(band: object) -> bool:
    return isinstance(band, int | np.integer) and bool(band >= 1)


def _open_stored(path: Path, bands: Sequence[int] | None) -> StoredImage:
    """By content, since extensions lie."""
    try:
        with path.open("rb", buffering=0) as file:
            driver = driver_for(file.read(SIGNATURE_BYTES))
    except OSError as error:
        raise unreadable(path, error) from error
    return WindowedImage(path, driver, bands) if driver else Photo(path, bands)


def _is_grey(samples: np.ndarray, white: float) -> bool:
    """Whether the channels of [height, width, 3] are equal. A blank picture says nothing of its sensor."""
    step = max(min(samples.shape[:2]) // _GLANCE_PX, 1)
    for pixels in (samples[::step, ::step], samples):  # A glance settles nearly every colour picture.
        red, green, blue = pixels.transpose(2, 0, 1)
        highest = np.maximum(np.maximum(red, green), blue)
        lowest = np.minimum(np.minimum(red, green), blue)
        if (highest - lowest > _GREY_TOLERANCE * white).any():
            return False
    return bool(np.nanmax(highest) > np.nanmin(highest))


def _from_8_bit(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels.transpose(2, 0, 1), np.float32(255), order="C")


def _require_inside(window: Window, raster: Raster) -> None:
    """Slicing and GDAL would both shrink the window without notice."""
    x, y, width, height = window
    if min(x, y) < 0 or x + width > raster.width or y + height > raster.height:
        raise ValueError(f"{window} is not inside {raster.width} x {raster.height} px")
