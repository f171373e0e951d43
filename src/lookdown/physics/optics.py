"""A lens's blur and a pixel's integration, as one matrix for each axis."""

import math

import torch
from torch import Tensor

_SHARPEST_PX = 1e-3
_REACH_IN_SIGMAS = 2.8


def blur_reach_px(blur_px: float) -> int:
    """How many pixels beyond a print's edge its blur can still be seen."""
    return math.ceil(_REACH_IN_SIGMAS * blur_px)


def blurred_pixels(cells: Tensor, cells_a_pixel: int, blur_px: Tensor, margin_px: int) -> Tensor:
    """Blur fine `cells` [K, C, h, w] and average them into pixels, with `margin_px` more on every side.

    `blur_px` [K, 2] is the Gaussian's standard deviation along x and y, and may carry a gradient.
    """
    down = _response(cells.shape[2], cells_a_pixel, margin_px, blur_px[:, 1], cells.dtype)
    across = _response(cells.shape[3], cells_a_pixel, margin_px, blur_px[:, 0], cells.dtype)
    blurred_rows = cells.flatten(1, 2) @ across.transpose(1, 2)
    return down[:, None] @ blurred_rows.unflatten(1, cells.shape[1:3])


def _response(cells: int, cells_a_pixel: int, margin_px: int, sigmas: Tensor, dtype: torch.dtype) -> Tensor:
    """[K, pixels, cells]: a Gaussian, integrated over the cell and over the pixel."""
    sigma = sigmas.double().clamp(min=_SHARPEST_PX)[:, None]
    # An entry depends only on the distance from the cell to the pixel, so one row of distances gives all.
    farthest = cells + margin_px * cells_a_pixel
    distances = torch.arange(-farthest, farthest + 1, dtype=sigma.dtype, device=sigma.device)
    z = distances / (cells_a_pixel * sigma)
    twice_integrated = sigma * (z * torch.special.ndtr(z) + (-z * z / 2).exp() / math.sqrt(2 * math.pi))
    over_cell = twice_integrated.diff()
    over_pixel = over_cell[:, cells_a_pixel:] - over_cell[:, :-cells_a_pixel]
    return over_pixel.to(dtype).unfold(1, cells, cells_a_pixel).flip(2)
