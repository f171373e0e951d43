"""The renderer: the one place where a patch is put into an image, differentiably.

Each pixel takes the average of the texture over the area that it covers, read from a summed-area table.
So nothing aliases at any scale, and a patch drawn upright at its own size is copied exactly.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.patches.placement import Poses
from lookdown.physics.light import illuminate
from lookdown.physics.optics import blur_reach_px, blurred_pixels
from lookdown.scenes.srgb import to_linear, to_srgb

_SMALL_PX = 16
Recolour = Callable[[Tensor], Tensor]
"""Changes the colours [K, 3, h, w] of each copy as it is drawn."""


def render(
    images: Tensor,
    texture: Tensor,
    poses: Sequence[Poses],
    opacity: float = 1.0,
    recolour: Recolour | None = None,
) -> Tensor:
    """Put `texture` [3, h, w] into `images` [B, 3, H, W] at each image's poses.

    Poses with a sight are prints: the texture is then linear reflectance, and is lit, blurred and blended in
    linear light. Others are pasted in sRGB.
    """
    image_of = np.repeat(np.arange(len(poses)), [len(each.angles) for each in poses])
    if not len(image_of):
        return images
    joined = Poses.join([each for each in poses if len(each.angles)])
    # Copies share a window's size, so one bus must not set it for a hundred cars.
    octaves = np.ceil(np.log2(joined.sizes.max(1).clip(min=_SMALL_PX)))
    placed = []
    for octave in np.unique(octaves):
        corners, stamps = _stamps(texture, joined.only(octaves == octave))
        if recolour:
            colours, coverage = stamps.split([3, 1], 1)
            stamps = torch.cat([recolour(colours / coverage.clamp(min=1e-6)) * coverage, coverage], 1)
        placed.append(_scattered(stamps, corners, image_of[octaves == octave], images.shape[2:]))
    pixels, layers = zip(*placed, strict=True)
    return _composite(
        images, np.concatenate(pixels), torch.cat(layers) * opacity, linear=joined.sight is not None
    )


def _stamps(texture: Tensor, poses: Poses) -> tuple[np.ndarray, Tensor]:
    """Each copy in a small window of its own: its corner [K, 2]; colour times coverage, then coverage."""
    boxes, sight = poses.boxes, poses.sight
    corners = np.floor(boxes[:, :2]).astype(int)
    size = (np.ceil(boxes[:, 2:]) - corners).max(0).astype(int)
    # The table sums boxes along the texture's axes, so a turned or blurred pixel is made up of smaller ones.
    finest_up_to_px = 160 if sight else 48 * poses.angles.any()
    split = min(math.ceil(finest_up_to_px / poses.sizes.max()) + 1, 3)
    points, half = _cells(poses, corners, size * split, split, texture.device)
    low, high = (points - half).clamp(-1, 1), (points + half).clamp(-1, 1)
    layers = torch.cat([_integrals(texture, low, high).transpose(0, 1), (high - low).prod(-1)[:, None]], 1)
    layers = (layers / (2 * half).prod(-1)[:, None]).to(texture.dtype)
    if sight is None:
        return corners, functional.avg_pool2d(layers, split)
    lit = illuminate(layers, points.to(layers), sight)
    return corners - blur_reach_px(sight.blur_px), blurred_pixels(lit, split, sight.blur_px)


def _cells(
    poses: Poses, corners: np.ndarray, counts: np.ndarray, split: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Their centres [K, h, w, 2] and half their sides, in grid_sample's units: the patch spans -1 to 1."""
    cos, sin = np.cos(poses.angles), np.sin(poses.angles)
    axes = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
    if poses.sight:
        axes = axes + axes @ (poses.sight.tilt[:, :, None] * poses.sight.tilt[:, None])
    axes = axes * 2 / poses.sizes[:, :, None]

    def along(axis: int) -> Tensor:
        offsets = (np.arange(counts[axis]) + 0.5) / split + (corners - poses.centres)[:, axis, None]
        return torch.as_tensor(offsets[..., None] * axes[:, None, :, axis], device=device)

    half = torch.as_tensor(np.linalg.norm(axes, axis=2) / (2 * split), device=device)
    return along(0)[:, None] + along(1)[:, :, None], half[:, None, None]


def _integrals(texture: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """[3, ...]: the texture integrated over boxes with corners `low` and `high` [..., 2]."""
    # float32 would lose a texel's worth of precision in the sums of a large texture.
    table = functional.pad(texture.double().cumsum(1).cumsum(2), (1, 0, 1, 0)) * (4 / texture[0].numel())
    crossed = [torch.stack([a[..., 0], b[..., 1]], -1) for a, b in ((low, high), (high, low))]
    grid = torch.stack([low, high, *crossed]).view(1, 4, -1, 2)
    sums = functional.grid_sample(table[None], grid, padding_mode="border", align_corners=True)[0]
    return (sums.new_tensor([1, 1, -1, -1]) @ sums).view(-1, *low.shape[:-1])


def _scattered(
    stamps: Tensor, corners: np.ndarray, image_of: np.ndarray, size: Sequence[int]
) -> tuple[np.ndarray, Tensor]:
    """For each pixel of each stamp: its place in the flattened batch, and its four layers."""
    height, width = size
    x = corners[:, 0, None, None] + np.arange(stamps.shape[3])
    y = corners[:, 1, None, None] + np.arange(stamps.shape[2])[:, None]
    inside = torch.as_tensor((x >= 0) & (x < width) & (y >= 0) & (y < height), device=stamps.device)
    pixel = (image_of[:, None, None] * height + y.clip(0, height - 1)) * width + x.clip(0, width - 1)
    return pixel.ravel(), (stamps * inside[:, None]).permute(0, 2, 3, 1).flatten(0, 2)


def _composite(images: Tensor, pixel: np.ndarray, layers: Tensor, linear: bool) -> Tensor:
    """Touches only the stamps' pixels, so the cost follows patch area and not vehicles times image area."""
    height, width = images.shape[2:]
    at, slots = (
        torch.as_tensor(part, device=images.device) for part in np.unique(pixel, return_inverse=True)
    )
    colour, cover = layers.new_zeros(len(at), 4).index_add(0, slots, layers).split([3, 1], 1)
    pixels = images.permute(0, 2, 3, 1).reshape(-1, 3)
    under = to_linear(pixels[at]) if linear else pixels[at]
    # Where copies overlap they share the pixel.
    blended = under * (1 - cover).clamp(min=0) + colour / cover.clamp(min=1)
    blended = to_srgb(blended.clamp(0, 1)) if linear else blended
    return pixels.index_copy(0, at, blended).view(-1, height, width, 3).permute(0, 3, 1, 2)
