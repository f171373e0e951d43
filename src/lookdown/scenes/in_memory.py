"""Scenes from pictures that a Python caller already holds: arrays, tensors and PIL images."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image, ImageOps

from lookdown.errors import LookdownError
from lookdown.scenes.imagery.depth import measure_levels
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene

_CHANNEL_COUNTS = (1, 3, 4)
_DEEP_PIL_MODES = ("I", "F", "I;16", "I;16L", "I;16B")


@runtime_checkable
class _Tensor(Protocol):
    """A torch tensor, known without importing torch."""

    def detach(self) -> Any: ...

    def is_floating_point(self) -> bool: ...


def scene_from_image(
    image: object, name: str, *, gsd_m: float | None = None, white_level: float | None = None
) -> Scene:
    """A scene of one RGB, RGBA or grey picture, with its channels first or last.

    uint8 runs to 255. Other types are scaled as files are, so floats may run to 1 or to 255.
    """
    pixels = _as_rgb(_as_array(image, name), name)
    if pixels.dtype != np.uint8:
        pixels = measure_levels(name, pixels, None, white_level).apply(pixels).transpose(1, 2, 0)
    return Scene(id=name, name=name, source=name, raster=ArrayRaster(pixels), gsd_m=gsd_m)


def _as_array(image: object, name: str) -> np.ndarray:
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        return np.asarray(upright if upright.mode in _DEEP_PIL_MODES else upright.convert("RGBA"))
    if isinstance(image, _Tensor):
        tensor = image.detach().cpu()
        return np.asarray(tensor.float() if image.is_floating_point() else tensor)  # NumPy has no bfloat16.
    array = np.asarray(image)
    if array.dtype.kind not in "uif":
        raise LookdownError(
            f"{name} is a {type(image).__name__} that holds no picture. "
            "Give a file's path, a PIL image, or an array or tensor of real numbers."
        )
    return array


def _as_rgb(array: np.ndarray, name: str) -> np.ndarray:
    """[height, width, 3]. Alpha is dropped, as it is from files."""
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNEL_COUNTS:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in _CHANNEL_COUNTS or not pixels.size:
        raise LookdownError(
            f"{name} has the shape {array.shape}. Give each picture by itself, as [height, width], "
            "[height, width, 3] or [3, height, width]."
        )
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels[..., :3]
