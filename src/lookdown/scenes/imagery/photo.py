"""JPEG, PNG, BMP, WebP, AVIF and HEIC: formats that are decoded whole."""

import os
import struct
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from lookdown.errors import LookdownError, import_extra
from lookdown.scenes.imagery.bands import chosen_bands
from lookdown.scenes.imagery.cache import DECODED
from lookdown.scenes.imagery.resolution import dji_gsd_m, dji_view_angle_deg
from lookdown.scenes.imagery.stored import SIGNATURE_BYTES, TO_TILED_TIFF, cut, refuse_bomb, unreadable
from lookdown.scenes.imagery.windowed import read_deep_png
from lookdown.scenes.scene import Window

_limit_lock = threading.Lock()


def _jpeg(file: IO[bytes]) -> ImageFile.ImageFile:
    """Pillow warns at 89 megapixels as it reads the header, and survey cameras give more."""
    with _limit_lock:
        limit = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None
        try:
            return JpegImagePlugin.JpegImageFile(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _avif(file: IO[bytes]) -> ImageFile.ImageFile:
    from PIL import AvifImagePlugin  # Its library is large, and few data sets need it.

    return AvifImagePlugin.AvifImageFile(file)


def _heic(file: IO[bytes]) -> ImageFile.ImageFile:
    return import_extra("pillow_heif", "heic").HeifImageFile(file)


# Not Image.open: its pixel limit is global and too low for aerial scenes, and Ultralytics replaces it.
_DECODERS: dict[bytes, Callable[[IO[bytes]], ImageFile.ImageFile]] = {
    b"\xff\xd8": _jpeg,
    b"\x89P": PngImagePlugin.PngImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
}
# These formats name themselves after the first box's length.
_BOXED_DECODERS = {
    **dict.fromkeys((b"ftypavif", b"ftypavis"), _avif),
    **dict.fromkeys((b"ftypheic", b"ftypheix", b"ftypmif1"), _heic),
}
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")
_UNPACK_OVER_PIXELS = 50_000_000
_STRIP_PIXELS = 16_000_000


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The image with only its header read."""
    try:
        with path.open("rb") as file:
            start = file.read(SIGNATURE_BYTES)
            decoder = _DECODERS.get(start[:2]) or _BOXED_DECODERS.get(start[4:])
            if decoder is None:
                raise unreadable(path, "it is not JPEG, PNG, TIFF or another format that lookdown reads")
            file.seek(0)
            image = decoder(file)
            refuse_bomb(path, image.size)
            yield image
    except Image.DecompressionBombError as error:  # Pillow's WebP decoder keeps a limit of its own.
        raise LookdownError(f"{path} is too large a WebP image to decode. {TO_TILED_TIFF}") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise unreadable(path, error) from error


def strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    """Each band of rows in RGB, with its top, so that a large image is never copied whole."""
    rows = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        box = 0, top, image.width, min(top + rows, image.height)
        strip = image if rows >= image.height else image.crop(box)
        if strip.mode == "P":
            strip = strip.convert("RGBA")  # Pillow warns when a palette's transparency is dropped directly.
        yield top, strip if strip.mode == "RGB" else strip.convert("RGB")


class Photo:
    """A `StoredImage`, turned upright as its EXIF orientation asks."""

    nodata: float | None = None
    stated_white: int | None = None

    def __init__(self, path: Path, bands: Sequence[int] | None = None) -> None:
        self.path = path
        self._channels = [band - 1 for band in chosen_bands(path, bands, 3)] if bands else None
        self._cache_key = object()
        self._decoded_before = False
        self._unpacked: np.ndarray | None = None
        with opened(path) as image:
            exif = Image.Exif()
            orientation = 1
            if stored := image.info.get("exif"):  # getexif() would decode a whole PNG.
                with suppress(SyntaxError, struct.error):  # Viewers show a photo whose EXIF is broken.
                    exif.load(stored)
                orientation = exif.get(ExifTags.Base.Orientation, 1)
            self.orientation = int(orientation) if orientation in range(1, 9) else 1
            self.width, self.height = image.size[::-1] if self.orientation > 4 else image.size
            self.deep = image.format == "PNG" and any(";16" in str(tile.args) for tile in image.tile)
            self.one_channel = image.mode in ("1", "L", "LA", "I;16")
            xmp = image.info.get("xmp") or b""
            self.gsd_m = dji_gsd_m(xmp, exif, image.size)
            self.view_angle_deg = dji_view_angle_deg(xmp)

    def samples(self, window: Window) -> np.ndarray:
        whole = (window.width, window.height) == (self.width, self.height)
        if self._unpacked is not None:
            return cut(self._unpacked, window)
        return cut(DECODED.get(self._cache_key, self._decode, keep=not whole), window)

    def spread_samples(self) -> np.ndarray:
        return self.samples(Window(0, 0, self.width, self.height))

    def check(self) -> None:
        with suppress(OSError), self.path.open("rb", buffering=0) as file:
            file.seek(-8, os.SEEK_END)
            if file.read().endswith(_ENDINGS):
                return
        with opened(self.path) as image:  # Some cameras append data; decoding settles it.
            image.load()

    def _decode(self) -> np.ndarray:
        pixels = _upright(read_deep_png(self.path) if self.deep else self._decode_8_bit(), self.orientation)
        if self._channels:
            pixels = pixels[..., self._channels]
        if pixels.shape[:2] != (self.height, self.width):
            raise unreadable(self.path, "its size changed while it was in use")
        # Training hops between scenes, and a huge one takes seconds to decode each time.
        if self._decoded_before and self.width * self.height > _UNPACK_OVER_PIXELS:
            self._unpacked = _on_disk(pixels)
        self._decoded_before = True
        return pixels

    def _decode_8_bit(self) -> np.ndarray:
        with opened(self.path) as image:
            # Stored plane by plane, as scenes are read: Pillow parts the colours faster than NumPy.
            planes = np.empty((3, image.height, image.width), np.uint8)
            for top, strip in strips(image):
                for plane, colour in zip(planes[:, top : top + strip.height], "RGB", strict=True):
                    plane[:] = np.frombuffer(strip.tobytes("raw", colour), np.uint8).reshape(plane.shape)
        return planes.transpose(1, 2, 0)


def _on_disk(pixels: np.ndarray) -> np.ndarray:
    """In a nameless temporary file, which goes when the process does."""
    with tempfile.TemporaryFile() as file:
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
        planes.tofile(file)
        return np.memmap(file, planes.dtype, "r", shape=planes.shape).transpose(1, 2, 0)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """EXIF numbers the eight ways to turn and mirror a picture. From 5 on, rows and columns change places."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]
