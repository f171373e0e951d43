"""The renderer: the one place where a patch is put into an image, differentiably.

Each pixel takes the average of the texture over the area that it covers, read from a summed-area table.
So nothing aliases at any scale, and a patch drawn upright at its own size is copied exactly.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.patches.placement import Poses
from lookdown.physics.light import illuminate
from lookdown.physics.optics import blur_reach_px, blurred_pixels
from lookdown.runs.devices import to_device
from lookdown.scenes.srgb import to_linear, to_srgb

_SMALL_PX, _SINGLE_UP_TO_PX = 16, 16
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
    if opacity == 1 and not recolour and (window := _texel_for_pixel(images, texture, joined, image_of)):
        copied = images.clone()
        copied[..., *window] = texture
        return copied
    # Copies share a window's size, so one bus must not set it for a hundred cars.
    octaves = np.ceil(np.log2(joined.sizes.max(1).clip(min=_SMALL_PX)))
    placed = []
    for octave in np.unique(octaves):
        corners, stamps = _stamps(texture, joined.only(octaves == octave), 2**octave)
        if recolour:
            colours, coverage = stamps.split([3, 1], 1)
            stamps = torch.cat([recolour(colours / coverage.clamp(min=1e-6)) * coverage, coverage], 1)
        placed.append(_scattered(stamps, corners, image_of[octaves == octave], images.shape[2:]))
    pixels, layers = zip(*placed, strict=True)
    return _composite(
        images, np.concatenate(pixels), torch.cat(layers) * opacity, linear=joined.lighting is not None
    )


def _texel_for_pixel(
    images: Tensor, texture: Tensor, poses: Poses, image_of: np.ndarray
) -> tuple[slice, slice] | None:
    """Its rows and columns, where every image takes the texture as it is, once and in the same place."""
    if poses.lighting or poses.angles.any() or not np.array_equal(image_of, range(len(images))):
        return None
    (x, y), (height, width) = poses.boxes[0, :2].astype(int).clip(min=0).tolist(), texture.shape[1:]
    fits = x + width <= images.shape[3] and y + height <= images.shape[2]
    exact = fits and (poses.boxes == (x, y, x + width, y + height)).all()
    return (slice(y, y + height), slice(x, x + width)) if exact else None


def _stamps(texture: Tensor, poses: Poses, up_to_px: float) -> tuple[np.ndarray, Tensor]:
    """Each copy in a small window of its own: its corner [K, 2]; colour times coverage, then coverage."""
    boxes, lighting = poses.boxes, poses.lighting
    corners = np.floor(boxes[:, :2]).astype(int)
    size = (np.ceil(boxes[:, 2:]) - corners).max(0).astype(int)
    # The table sums boxes along the texture's axes, so a turned or blurred pixel is made up of smaller ones.
    split = (3 if up_to_px <= (128 if lighting else 64) else 2) if lighting or poses.angles.any() else 1
    # In float32, the table's sums would lose too much of a cell that is a small part of the patch.
    precise = texture if split > 1 and up_to_px <= _SINGLE_UP_TO_PX else texture.double()
    points, half = _cells(poses, corners, size * split, split, precise)
    low, high = (points - half).clamp(-1, 1), (points + half).clamp(-1, 1)
    layers = torch.cat([_integrals(precise, low, high).transpose(0, 1), _area(high - low)[:, None]], 1)
    layers = (layers / _area(2 * half)[:, None]).to(texture.dtype)
    if lighting is None:
        return corners, functional.avg_pool2d(layers, split)
    lit = illuminate(layers, points.to(layers), lighting)
    return corners - blur_reach_px(lighting.blur_px), blurred_pixels(lit, split, lighting.blur_px)


def _cells(
    poses: Poses, corners: np.ndarray, counts: np.ndarray, split: int, like: Tensor
) -> tuple[Tensor, Tensor]:
    """Their centres [K, h, w, 2] and half their sides, in grid_sample's units: the patch spans -1 to 1."""
    cos, sin = np.cos(poses.angles), np.sin(poses.angles)
    axes = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
    if poses.lighting:
        axes = axes + axes @ (poses.lighting.tilt[:, :, None] * poses.lighting.tilt[:, None])
    axes = axes * 2 / poses.sizes[:, :, None]

    def along(axis: int) -> Tensor:
        offsets = (np.arange(counts[axis]) + 0.5) / split + (corners - poses.centres)[:, axis, None]
        return to_device(offsets[..., None] * axes[:, None, :, axis], like)

    half = to_device(np.linalg.norm(axes, axis=2) / (2 * split), like)
    return along(0)[:, None] + along(1)[:, :, None], half[:, None, None]


def _integrals(texture: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """[3, ...]: the texture integrated over boxes with corners `low` and `high` [..., 2]."""
    table = functional.pad(texture.double().cumsum(1).cumsum(2), (1, 0, 1, 0)) * (4 / texture[0].numel())
    crossed = [torch.stack([a[..., 0], b[..., 1]], -1) for a, b in ((low, high), (high, low))]
    # The corners go in as a batch, which is what the CPU's kernel shares among its cores.
    grid, tables = (
        torch.stack([low, high, *crossed]).view(4, 1, -1, 2),
        table.to(texture).expand(4, -1, -1, -1),
    )
    first, last, right, below = functional.grid_sample(
        tables, grid, padding_mode="border", align_corners=True
    )
    return (first + last - right - below).view(-1, *low.shape[:-1])


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _scattered(
    stamps: Tensor, corners: np.ndarray, image_of: np.ndarray, size: Sequence[int]
) -> tuple[np.ndarray, Tensor]:
    """For each pixel of each stamp: its place in the flattened batch, and its four layers."""
    height, width = size
    x = corners[:, 0, None, None] + np.arange(stamps.shape[3])
    y = corners[:, 1, None, None] + np.arange(stamps.shape[2])[:, None]
    inside = to_device((x >= 0) & (x < width) & (y >= 0) & (y < height), stamps)
    pixel = (image_of[:, None, None] * height + y.clip(0, height - 1)) * width + x.clip(0, width - 1)
    return pixel.ravel(), (stamps * inside[:, None]).permute(0, 2, 3, 1).flatten(0, 2)


def _composite(images: Tensor, pixel: np.ndarray, layers: Tensor, linear: bool) -> Tensor:
    """Touches only the stamps' pixels, so the cost follows patch area and not vehicles times image area."""
    area = images.shape[2] * images.shape[3]
    touched, slots = _distinct(pixel, len(images) * area)
    at = to_device(
        (touched + touched // area * 2 * area)[:, None] + area * np.arange(3), images.device
    ).flatten()
    sums = layers.new_zeros(len(touched), 4).index_add(0, to_device(slots, images.device), layers)
    colour, cover = sums.split([3, 1], 1)
    under = images.flatten().index_select(0, at).view(-1, 3)
    under = to_linear(under) if linear else under
    # Where copies overlap they share the pixel.
    blended = under * (1 - cover).clamp(min=0) + colour / cover.clamp(min=1)
    blended = to_srgb(blended.clamp(0, 1)) if linear else blended
    return images.flatten().index_copy(0, at, blended.flatten()).view(images.shape)


def _distinct(pixel: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """np.unique with its inverse, without the sort."""
    slots, order = np.empty(count, np.int32), np.arange(len(pixel), dtype=np.int32)
    slots[pixel] = order
    distinct = pixel[slots[pixel] == order]
    slots[distinct] = order[: len(distinct)]
    return distinct, slots[pixel].astype(np.int64)
