"""A photo as a clip of one frame: upright, in sRGB, with a DJI's height from its XMP."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms

from lookdown.errors import LookdownError, import_extra
from lookdown.fieldwork.footage.clips import Frame, Unreadable
from lookdown.scenes.imagery.photo import opened
from lookdown.scenes.rasters import open_raster, to_8_bit
from lookdown.scenes.scene import Window

_HEIC_SUFFIXES = (".heic", ".heif")
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", *_HEIC_SUFFIXES)
_HEIGHT = re.compile(rb"drone-dji:RelativeAltitude(?:=[\"']|>)([-+]?\d+\.?\d*)")


class Still:
    count = 1

    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, list[str]()
        self.taken_s: float | None = None
        self._heif = import_extra("pillow_heif", "heic") if path.suffix.lower() in _HEIC_SUFFIXES else None

    def frames(self) -> Iterator[Frame]:
        try:
            image, info = self._read_heic(self._heif) if self._heif else self._read()
        except LookdownError as error:
            raise Unreadable(str(error)) from error
        self.taken_s = _taken_s(info.get("exif") or b"")
        height = _HEIGHT.search(info.get("xmp") or b"")
        pixels = np.array(_in_srgb(image, info.get("icc_profile")))
        yield Frame(0, 0.0, float(height[1]) if height else None, lambda: pixels)

    def _read(self) -> tuple[Image.Image, dict[Any, Any]]:
        with opened(self.path) as header:
            info = dict(header.info)
        raster = open_raster(self.path)
        if raster.image.deep:
            planes = raster.read(Window(0, 0, raster.width, raster.height))
            return Image.fromarray(to_8_bit(planes)), info
        return Image.fromarray(raster.image.samples(Window(0, 0, raster.width, raster.height))), info

    def _read_heic(self, heif: Any) -> tuple[Image.Image, dict[Any, Any]]:
        try:
            # The decoder turns the picture upright itself.
            image = heif.open_heif(self.path).to_pillow()
        except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
            raise LookdownError(
                f"Cannot read {self.path}: {str(error).strip()}. Copy it from the phone again."
            ) from error
        return image.convert("RGB"), image.info


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Phones store Display P3, whose numbers read as duller colours in sRGB."""
    if profile:
        # As a viewer does with a profile that is broken, or is not for RGB.
        with suppress(ImageCms.PyCMSError):
            ImageCms.profileToProfile(
                image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True
            )
    return image


def _taken_s(stored: bytes) -> float | None:
    with suppress(SyntaxError, ValueError, KeyError, TypeError, struct.error):
        exif = Image.Exif()
        exif.load(stored)
        text = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return None
