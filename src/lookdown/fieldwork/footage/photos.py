"""A photo as a clip of one frame: upright, in sRGB, with a DJI drone's height from its XMP."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.clips import Frame, Unreadable
from lookdown.scenes.imagery.photo import Photo, opened
from lookdown.scenes.rasters import IMAGE_SUFFIXES, FileRaster, open_raster, to_8_bit
from lookdown.scenes.scene import Window

PHOTO_SUFFIXES = IMAGE_SUFFIXES
_HEIGHT = re.compile(rb"drone-dji:RelativeAltitude(?:=[\"']|>)([-+]?\d+\.?\d*)")


class _Metadata(NamedTuple):
    exif: bytes = b""
    xmp: bytes = b""
    icc_profile: bytes = b""


class Still:
    """A `Clip` read from a photo."""

    count = 1
    frames_a_second = 0.0

    def __init__(self, path: Path) -> None:
        self._path = path
        self.notes: list[str] = []
        self.taken_s: float | None = None

    def frames(self) -> Iterator[Frame]:
        """Its one frame."""
        try:
            raster = open_raster(self._path)
            metadata = _metadata_of(raster)
            stored = _stored_pixels(raster)
        except LookdownError as error:
            raise Unreadable(str(error).replace(f"{self._path.parent}{os.sep}", "")) from error
        self.taken_s = _taken_s(metadata.exif)
        height = _HEIGHT.search(metadata.xmp)
        pixels = self._in_srgb(stored, metadata.icc_profile)
        yield Frame(0, 0.0, float(height[1]) if height else None, lambda: pixels)

    def _in_srgb(self, pixels: np.ndarray, profile: bytes) -> np.ndarray:
        """Phones store Display P3, whose numbers read as duller colours in sRGB."""
        image = Image.fromarray(pixels)
        if profile:
            try:
                ImageCms.profileToProfile(
                    image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True
                )
            except ImageCms.PyCMSError:
                self.notes.append(
                    f"{self._path.name} has a colour profile that is damaged or is not for RGB, "
                    "so its colours are taken to be sRGB."
                )
        return np.array(image)


def _stored_pixels(raster: FileRaster) -> np.ndarray:
    whole = Window(0, 0, raster.width, raster.height)
    return to_8_bit(raster.read(whole)) if raster.image.deep else raster.image.samples(whole)


def _metadata_of(raster: FileRaster) -> _Metadata:
    info = {}
    if isinstance(raster.image, Photo):
        with opened(raster.image.path) as image:
            info = image.info
    else:
        # GDAL reads the pixels of a TIFF and of some other formats, in which Pillow finds nothing.
        with suppress(SyntaxError, OSError), raster.image.path.open("rb") as file:
            info = TiffImagePlugin.TiffImageFile(file).info
    return _Metadata(*(info.get(name) or b"" for name in _Metadata._fields))


def _taken_s(stored: bytes) -> float | None:
    with suppress(SyntaxError, ValueError, KeyError, TypeError, struct.error):
        exif = Image.Exif()
        exif.load(stored)
        text = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return None
