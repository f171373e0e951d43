"""A lens's blur and a pixel's integration, as one matrix for each axis."""

import math

import numpy as np
import torch
from torch import Tensor

from lookdown.runs.devices import to_device

_SHARPEST_PX = 1e-3


def blur_reach_px(blur_px: np.ndarray) -> int:
    return math.ceil(2.8 * blur_px.max())


def blurred_pixels(cells: Tensor, split: int, blur_px: np.ndarray) -> Tensor:
    """Cells [K, C, h, w], `split` to a pixel, as pixels with a margin of `blur_reach_px` all round."""
    margin = blur_reach_px(blur_px)
    down, across = (
        to_device(_response(count, split, margin, blur_px[:, axis]), cells)[:, None]
        for axis, count in ((1, cells.shape[2]), (0, cells.shape[3]))
    )
    return down @ cells @ across.transpose(2, 3)


def _response(cells: int, split: int, margin: int, sigmas: np.ndarray) -> Tensor:
    """[K, pixels, cells]: a Gaussian, integrated over the cell and over the pixel."""
    distinct, which = np.unique(sigmas.clip(min=_SHARPEST_PX), return_inverse=True)
    sigma = torch.from_numpy(distinct)[:, None, None]
    pixel_edges = torch.arange(-margin, cells // split + margin + 1, dtype=torch.float64)
    z = (pixel_edges[:, None] - torch.arange(cells + 1, dtype=torch.float64) / split) / sigma
    twice_integrated = sigma * (z * torch.special.ndtr(z) + (-z * z / 2).exp() / math.sqrt(2 * math.pi))
    return -twice_integrated.diff(dim=1).diff(dim=2)[which]
