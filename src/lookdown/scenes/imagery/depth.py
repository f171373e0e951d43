"""One scale for all of a data set's images that have more than 8 bits."""

import math
from functools import cached_property

import numpy as np

from lookdown.scenes.imagery.stored import StoredImage
from lookdown.scenes.scene import Window

_SAMPLED_IMAGES = 16
_SAMPLED_SIDE_PX = 256
_BRIGHT_PERCENTILE = 99.5


class DeepScale:
    """Files say 16 bits for 11- or 12-bit data, so the depth in use is measured from the pixels."""

    def __init__(self, images: list[StoredImage]) -> None:
        self._images = sorted((image for image in images if image.deep), key=lambda image: image.path)

    @cached_property
    def white(self) -> int:
        """A whole number of bits, so that parts of one collection agree and hot pixels do not count."""
        chosen = self._images[:: math.ceil(len(self._images) / _SAMPLED_IMAGES)]
        values = np.concatenate([part for image in chosen for part in _sample(image)])
        bright = float(np.percentile(values, _BRIGHT_PERCENTILE)) if len(values) else 255
        if values.dtype.kind == "f" and bright < 2:  # Reflectance, which can overshoot 1.
            return 1
        return 2 ** max(math.ceil(bright).bit_length(), 8) - 1

    def apply(self, samples: np.ndarray, nodata: float | None) -> np.ndarray:
        """float32 from 0 to 1, and black where there is no data."""
        return (np.where(_has_data(samples, nodata), samples, 0).astype(np.float32) / self.white).clip(0, 1)


def _has_data(samples: np.ndarray, nodata: float | None) -> np.ndarray:
    """[height, width, 1]. One band at the no-data value is only a saturated colour."""
    return np.isfinite(samples).all(axis=2, keepdims=True) & (samples != nodata).any(axis=2, keepdims=True)


def _sample(image: StoredImage) -> list[np.ndarray]:
    width, height = min(image.width, _SAMPLED_SIDE_PX), min(image.height, _SAMPLED_SIDE_PX)
    lefts = np.unique(np.linspace(0, image.width - width, 5).astype(int)).tolist()
    tops = np.unique(np.linspace(0, image.height - height, 5).astype(int)).tolist()
    parts = (image.samples(Window(x, y, width, height))[::2, ::2] for y in tops for x in lefts)
    return [part[_has_data(part, image.nodata) & (part > 0)] for part in parts]
