"""Reading a patch's picture, however it was saved, as the 8-bit sRGB pixels that a printer would get."""

import io
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageOps

from lookdown.errors import LookdownError
from lookdown.units import MAX_SIDE_PX

TEXT_CHUNK = "lookdown"
"""The name of the PNG chunk that holds a patch's placement and recipe."""
_WHITE_16_BIT = 65535


class Picture(NamedTuple):
    """What a patch's file holds."""

    pixels: np.ndarray
    """uint8 [height, width, 3]."""
    text: str | None
    """lookdown's text chunk, if it has one."""


def read_picture(path: Path) -> Picture:
    """Upright, in sRGB, and white where the file is transparent, as bare paper is."""
    try:
        # Pillow's own, higher limit would print a warning before ours is reached.
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            stored = Image.open(path)
        with stored:
            if max(stored.size) > MAX_SIDE_PX:
                raise Image.DecompressionBombError
            image = _in_8_bits(ImageOps.exif_transpose(stored), path)
            colours = _in_srgb(image, stored.info.get("icc_profile"), path)
            if image.has_transparency_data:
                paper = Image.new("RGB", image.size, "white")
                colours = Image.composite(colours, paper, image.convert("RGBA"))
            return Picture(np.array(colours), stored.info.get(TEXT_CHUNK))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise LookdownError(
            f"The patch {path} is over the limit of {MAX_SIDE_PX} px a side. Scale the picture down: "
            "its size on the ground or on paper is set by --size, not by its pixels."
        ) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise LookdownError(f"Cannot read the patch {path}: {error}. Give a whole PNG or JPEG.") from error


def _in_8_bits(image: Image.Image, path: Path) -> Image.Image:
    """Pillow's own conversion of a deep grey picture clips it at 255."""
    if image.mode == "P":
        return image.convert("RGBA")
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    white = 1 if image.mode == "F" else _WHITE_16_BIT
    levels = np.asarray(image)
    if not ((levels >= 0) & (levels <= white)).all():
        raise LookdownError(
            f"The patch {path} holds values that are not from 0 to {white}, so its colours are not known. "
            "Save it as an 8-bit or 16-bit PNG."
        )
    grey = Image.fromarray((levels * (255 / white)).round().astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


def _in_srgb(image: Image.Image, profile: bytes | None, path: Path) -> Image.Image:
    """A picture with no colour profile is taken to be sRGB."""
    if not profile:
        return image.convert("RGB")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space, "RGB")
        converted = ImageCms.profileToProfile(
            image.convert(mode), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except (OSError, ImageCms.PyCMSError) as error:
        raise LookdownError(
            f"The colour profile in the patch {path} cannot be used ({error}). Save it again as sRGB."
        ) from error
    assert converted is not None
    return converted
