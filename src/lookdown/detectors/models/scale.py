"""The resolution that our small models work at.

Their layers suit a target of about 40 px from corner to corner. A much smaller one falls between the cells
of the feature map, and a much larger one only costs time. So the trunk enlarges or shrinks its input, by a
whole factor, so that a window of an image is resampled exactly as that part of the whole image is.
A `scale` is the network's pixels to each of the image's. Outside the trunk, all lengths are the image's.
"""

import math

from torch import Tensor
from torch.nn import functional

ENLARGEMENTS = (2, 4)
"""They divide the feature map's stride, which must be a whole number of the image's pixels."""
_DOUBLED_BELOW_PX = 22
_QUADRUPLED_BELOW_PX = 11
_SHRUNK_ABOVE_PX = 56
_LARGEST_SHRUNK_PX = 45
_SMALLEST_PATCH_PX = 12


def scale_for(diagonal_px: float) -> float:
    """The scale for targets of this median diagonal. It is 1 over a wide range."""
    if diagonal_px < _QUADRUPLED_BELOW_PX:
        return 4
    if diagonal_px < _DOUBLED_BELOW_PX:
        return 2
    if diagonal_px <= _SHRUNK_ABOVE_PX:
        return 1
    return 1 / math.ceil(diagonal_px / _LARGEST_SHRUNK_PX)


def scale_for_patches(target_scale: float, diagonal_px: float) -> float:
    """A patch detector works at the scale of the targets, unless that would shrink the patches from sight."""
    most_shrinkage = max(math.floor(diagonal_px / _SMALLEST_PATCH_PX), 1)
    return max(target_scale, 1 / most_shrinkage)


def is_scale(value: float) -> bool:
    """Whether `rescaled` can work at it."""
    return value in ENLARGEMENTS or (0 < value <= 1 and math.isclose(1 / value, round(1 / value)))


def rescaled(images: Tensor, scale: float) -> Tensor:
    """Images [B, 3, H, W] at a scale. Shrinking averages every pixel in, so no detail is aliased."""
    if scale > 1:
        return functional.interpolate(images, scale_factor=float(scale), mode="bilinear")
    if scale < 1:
        return functional.avg_pool2d(images, round(1 / scale), ceil_mode=True, count_include_pad=False)
    return images
