"""TIFF, GeoTIFF, JPEG 2000 and PNM: formats that GDAL reads by window."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.imagery.bands import chosen_bands, marked_bands
from lookdown.scenes.imagery.resolution import georeferenced_gsd_m
from lookdown.scenes.imagery.stored import refuse_bomb, unreadable
from lookdown.scenes.scene import Window

# The driver is always named, so that GDAL never opens a format that refers to other files.
_DRIVERS = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
    "PNM": (b"P5", b"P6"),
}
# Side-car files stay unread: an overview or a mask can be a VRT, which can name a URL or hold code.
_SETTINGS = {
    "GDAL_CACHEMAX": 128_000_000,
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
}
_SAMPLED_SIDE_PX = 1280
_SAMPLED_PARTS_ACROSS = 5
_lock = threading.Lock()


def driver_for(start: bytes) -> str | None:
    """GDAL's name for the format of a file that starts with these bytes, if GDAL is to read it."""
    return next((driver for driver, signatures in _DRIVERS.items() if start.startswith(signatures)), None)


class WindowedImage:
    """A `StoredImage` that is never decoded whole."""

    view_angle_deg: float | None = None

    def __init__(self, path: Path, driver: str, bands: Sequence[int] | None = None) -> None:
        self.path = path
        self.driver = driver
        # GDAL would report one huge compressed strip as single rows.
        with _gdal(path, GDAL_ENABLE_TIFF_SPLIT="NO"), _open(path, driver) as file:
            _refuse_complex(path, file)
            block_height, block_width = file.block_shapes[0]
            refuse_bomb(path, (file.width, file.height), (block_width, block_height), _pixel_bytes(file))
            self.width: int = file.width
            self.height: int = file.height
            self.nodata: float | None = file.nodata
            self.gsd_m = georeferenced_gsd_m(file)
            self._bands = _colour_bands(path, file, bands)
            self._palette = _palette(file)
            self.deep: bool = file.dtypes[0] != "uint8" and self._palette is None
            self.one_channel = len(set(self._bands)) == 1 and self._palette is None
            self.stated_white = _stated_white(file)

    def samples(self, window: Window) -> np.ndarray:
        bounds = (window.y, window.y + window.height), (window.x, window.x + window.width)
        with _gdal(self.path):
            bands = _handle(self, os.getpid()).read(self._bands, window=bounds)
        return bands.transpose(1, 2, 0) if self._palette is None else self._palette[bands[0]]

    def spread_samples(self) -> np.ndarray:
        rows = [
            [self.samples(Window(x, y, width, height)) for x, width in _spread_spans(self.width)]
            for y, height in _spread_spans(self.height)
        ]
        return np.vstack([np.hstack(row) for row in rows])

    def check(self) -> None:
        with _gdal(self.path), _open(self.path, self.driver) as file:
            last_pixel = (self.height - 1, self.height), (self.width - 1, self.width)
            file.read([*self._bands, file.count], window=last_pixel)


def read_deep_png(path: Path) -> np.ndarray:
    """[height, width, 3] with all 16 bits. Pillow keeps only the top byte of 16-bit colour."""
    with _gdal(path), _open(path, "PNG") as file:
        return file.read(_colour_bands(path, file, None)).transpose(1, 2, 0)


@contextmanager
def _gdal(path: Path, **settings: str) -> Iterator[None]:
    import rasterio

    try:
        with _lock, rasterio.Env(**_SETTINGS, **settings):
            yield
    except rasterio.errors.RasterioError as error:
        raise unreadable(path, error.__cause__ or error) from error


def _open(path: Path, driver: str) -> Any:
    import rasterio

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(path.absolute(), driver=driver)


@lru_cache(maxsize=8)
def _handle(image: WindowedImage, process: int) -> Any:
    """An open file keeps its decoded blocks for the next window. Processes cannot share one."""
    return _open(image.path, image.driver)


def _spread_spans(length: int) -> list[tuple[int, int]]:
    """The start and length of each part of a side that is sampled. The first and last touch its ends."""
    if length <= _SAMPLED_SIDE_PX:
        return [(0, length)]
    part = _SAMPLED_SIDE_PX // _SAMPLED_PARTS_ACROSS
    return [(int(start), part) for start in np.linspace(0, length - part, _SAMPLED_PARTS_ACROSS)]


def _refuse_complex(path: Path, file: Any) -> None:
    if file.dtypes[0].startswith("complex"):
        raise LookdownError(
            f"{path} holds complex numbers, as raw radar data does, and is not a picture. "
            "Export the picture that your detector sees, such as its amplitude in 8 bits."
        )


def _colour_bands(path: Path, file: Any, bands: Sequence[int] | None) -> list[int]:
    if bands:
        return chosen_bands(path, bands, file.count)
    return marked_bands(path, [mark.name for mark in file.colorinterp], file.descriptions)


def _stated_white(file: Any) -> int | None:
    """The level of a file that states a depth such as 12 bits. For floats, the tag means half precision."""
    bits = file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS")
    return 2 ** int(bits) - 1 if bits and file.dtypes[0].startswith("uint") else None


def _pixel_bytes(file: Any) -> int:
    """Interleaved bands are decoded together, whichever are asked for."""
    stored_apart = file.interleaving and file.interleaving.name == "band"
    return np.dtype(file.dtypes[0]).itemsize * (1 if stored_apart else file.count)


def _palette(file: Any) -> np.ndarray | None:
    if file.colorinterp[0].name != "palette":
        return None
    return np.array([colour[:3] for colour in file.colormap(1).values()], np.uint8)
