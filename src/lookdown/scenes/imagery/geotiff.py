"""TIFF and GeoTIFF, read by window through GDAL."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.scenes.imagery.resolution import georeferenced_gsd_m
from lookdown.scenes.imagery.stored import refuse_bomb, unreadable
from lookdown.scenes.scene import Window

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Side-car files stay unread: an overview or a mask can be a VRT, which can name a URL or hold code.
_SETTINGS = {
    "GDAL_CACHEMAX": 128_000_000,
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
}
_lock = threading.Lock()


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
def _handle(image: "Tiff", process: int) -> Any:
    """An open file keeps its decoded blocks for the next window. Processes cannot share one."""
    return _open(image.path, "GTiff")


def _colour_bands(file: Any) -> list[int]:
    """Bands marked or named red, green and blue; otherwise the first three, or grey three times."""
    for names in ([kind.name for kind in file.colorinterp], [str(n).lower() for n in file.descriptions]):
        if {"red", "green", "blue"} <= set(names):
            return [names.index(colour) + 1 for colour in ("red", "green", "blue")]
    return [1, 2, 3] if file.count >= 3 else [1, 1, 1]


def _pixel_bytes(file: Any) -> int:
    """Interleaved bands are decoded together, whichever are asked for."""
    apart = file.interleaving and file.interleaving.name == "band"
    return np.dtype(file.dtypes[0].replace("complex_int16", "int32")).itemsize * (1 if apart else file.count)


def _palette(file: Any) -> np.ndarray | None:
    if file.colorinterp[0].name != "palette":
        return None
    return np.array([colour[:3] for colour in file.colormap(1).values()], np.uint8)


def read_deep_png(path: Path) -> np.ndarray:
    with _gdal(path), _open(path, "PNG") as file:
        return file.read(_colour_bands(file)).transpose(1, 2, 0)


class Tiff:
    """A `StoredImage` that is never decoded whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # GDAL would report one huge compressed strip as single rows.
        with _gdal(path, GDAL_ENABLE_TIFF_SPLIT="NO"), _open(path, "GTiff") as file:
            refuse_bomb(path, (file.width, file.height), file.block_shapes[0][::-1], _pixel_bytes(file))
            self.width: int = file.width
            self.height: int = file.height
            self.nodata: float | None = file.nodata
            self.gsd_m = georeferenced_gsd_m(file)
            self._bands, self._palette = _colour_bands(file), _palette(file)
            self.deep: bool = file.dtypes[0] != "uint8" and self._palette is None

    def samples(self, window: Window) -> np.ndarray:
        bounds = (window.y, window.y + window.height), (window.x, window.x + window.width)
        with _gdal(self.path):
            bands = _handle(self, os.getpid()).read(self._bands, window=bounds)
        return bands.transpose(1, 2, 0) if self._palette is None else self._palette[bands[0]]

    def check(self) -> None:
        with _gdal(self.path), _open(self.path, "GTiff") as file:
            last = (self.height - 1, self.height), (self.width - 1, self.width)
            file.read([*self._bands, file.count], window=last)
