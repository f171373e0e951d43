"""What keeps a texture printable and smooth (Sharif et al. 2016, Thys et al. 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from lookdown.attacks.palettes import PALETTES, Palette
from lookdown.runs.devices import to_device


def non_printability(texture: Tensor, palette: Palette) -> Tensor:
    """Each texel's distance to the nearest colour of the palette, summed and divided by 3 P^2."""
    texels = texture.flatten(1).T
    colours = to_device(PALETTES[palette] if isinstance(palette, str) else palette, texture)
    nearest = colours[torch.cdist(texels.detach(), colours).argmin(1)]
    return (texels - nearest).norm(dim=1).sum() / texture.numel()


def total_variation(texture: Tensor) -> Tensor:
    """The differences between neighbouring texels, summed and divided by 3 P^2."""
    return (texture.diff(dim=1).abs().sum() + texture.diff(dim=2).abs().sum()) / texture.numel()


def median_filtered(texture: Tensor, side_px: int) -> Tensor:
    """Each texel replaced by the median of the square around it."""
    if side_px == 1:
        return texture
    padded = functional.pad(texture, (side_px // 2,) * 4, mode="replicate")
    return padded.unfold(1, side_px, 1).unfold(2, side_px, 1).flatten(3).median(3).values
