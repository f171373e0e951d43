"""Small grey copies of rasters, decoded as cheaply as each format allows."""

import numpy as np
from PIL import Image

from lookdown.scenes.imagery.photo import Photo, opened
from lookdown.scenes.rasters import FileRaster, to_8_bit
from lookdown.scenes.resampling import ResampledRaster
from lookdown.scenes.scene import Raster, Window

_MAX_DECODED_PIXELS = 13_000_000


def original_of(raster: Raster) -> Raster:
    """The raster before any resampling. It shows the same ground, and its thumbnail costs less."""
    return original_of(raster.whole) if isinstance(raster, ResampledRaster) else raster


def thumbnail(raster: Raster, side_px: int) -> np.ndarray | None:
    """uint8 [height, width], at most `side_px` long, and not always turned upright.

    None where over 13 megapixels would be decoded. Such an image is a whole scene, not a chip or a frame.
    """
    scale = min(side_px / max(raster.width, raster.height), 1)
    if isinstance(raster, FileRaster) and isinstance(raster.image, Photo) and not raster.image.deep:
        with opened(raster.image.path) as image:
            size = _scaled(image.width, image.height, scale)
            drafted = image.draft("L", size)  # JPEG decodes at down to an eighth of its size, without colour.
            if image.width * image.height > _MAX_DECODED_PIXELS:
                return None
            # Pillow warns when a palette's transparency is dropped directly.
            decoded = image.convert("RGBA") if image.mode == "P" else image
            return _shrunk(decoded, size, drafted[1] if drafted else None)
    if raster.width * raster.height > _MAX_DECODED_PIXELS:
        return None
    whole = Window(0, 0, raster.width, raster.height)
    if isinstance(raster, FileRaster) and not raster.image.deep:
        pixels = raster.image.samples(whole)
    else:
        pixels = to_8_bit(raster.read(whole))
    return _shrunk(Image.fromarray(pixels), _scaled(raster.width, raster.height, scale), None)


def _scaled(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _shrunk(
    image: Image.Image, size: tuple[int, int], box: tuple[float, float, float, float] | None
) -> np.ndarray:
    return np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR, box, reducing_gap=2))
