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

Recolour = Callable[[Tensor], Tensor]
"""Changes the colours [K, 3, h, w] of each copy as it is drawn."""


def render(
    images: Tensor,
    texture: Tensor,
    poses: Sequence[Poses],
    opacity: float = 1.0,
    recolour: Recolour | None = None,
) -> Tensor:
    """Paste `texture` [3, h, w] into `images` [B, 3, H, W] at each image's poses, in sRGB."""
    image_of = np.repeat(np.arange(len(poses)), [len(each.angles) for each in poses])
    if not len(image_of):
        return images
    joined = Poses(*(np.concatenate(parts) for parts in zip(*poses, strict=True)))
    corners, colours, coverage = _stamps(texture, joined)
    if recolour:
        colours = recolour(colours / coverage.clamp(min=1e-6)) * coverage
    return _composite(images, image_of, corners, colours * opacity, coverage * opacity)


def _stamps(texture: Tensor, poses: Poses) -> tuple[np.ndarray, Tensor, Tensor]:
    """Each copy in a small window of its own: the corner [K, 2], colour times coverage, and coverage."""
    boxes = poses.boxes
    corners = np.floor(boxes[:, :2])
    width, height = (np.ceil(boxes[:, 2:]) - corners).max(0).astype(int)
    # The table sums boxes along the texture's axes, so a turned pixel is made up of smaller ones.
    split = 1 if not poses.angles.any() else min(math.ceil(48 / poses.sizes.max()) + 1, 3)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float64, device=texture.device)

    offset, sizes = tensor(corners - poses.centres)[:, None, None], tensor(poses.sizes)[:, None, None]
    x = tensor(np.arange(width * split) + 0.5) / split + offset[..., 0]
    y = tensor(np.arange(height * split) + 0.5)[:, None] / split + offset[..., 1]
    cos, sin = (tensor(function(poses.angles))[:, None, None] for function in (np.cos, np.sin))
    # In grid_sample's units, where the patch spans -1 to 1.
    centres = torch.stack([cos * x + sin * y, cos * y - sin * x], -1) * 2 / sizes
    half = 1 / (split * sizes)
    low, high = (centres - half).clamp(-1, 1), (centres + half).clamp(-1, 1)
    share = (2 * half).prod(-1)
    coverage = ((high - low).prod(-1) / share)[:, None]
    colours = (_integrals(texture, low, high) / share).transpose(0, 1)
    colours, coverage = (functional.avg_pool2d(part.to(texture.dtype), split) for part in (colours, coverage))
    return corners.astype(int), colours, coverage


def _integrals(texture: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """[3, ...]: the texture integrated over boxes with corners `low` and `high` [..., 2]."""
    # float32 would lose a texel's worth of precision in the sums of a large texture.
    table = functional.pad(texture.double().cumsum(1).cumsum(2), (1, 0, 1, 0)) * (4 / texture[0].numel())
    crossed = [torch.stack([a[..., 0], b[..., 1]], -1) for a, b in ((low, high), (high, low))]
    grid = torch.stack([low, high, *crossed]).view(1, 4, -1, 2)
    sums = functional.grid_sample(table[None], grid, padding_mode="border", align_corners=True)[0]
    return (sums.new_tensor([1, 1, -1, -1]) @ sums).view(-1, *low.shape[:-1])


def _composite(
    images: Tensor, image_of: np.ndarray, corners: np.ndarray, colours: Tensor, alpha: Tensor
) -> Tensor:
    """Touches only the stamps' pixels, so the cost follows patch area and not vehicles times image area."""
    height, width = images.shape[2:]
    x = corners[:, 0, None, None] + np.arange(alpha.shape[3])
    y = corners[:, 1, None, None] + np.arange(alpha.shape[2])[:, None]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    pixel = (image_of[:, None, None] * height + y.clip(0, height - 1)) * width + x.clip(0, width - 1)
    touched, slot = np.unique(pixel.ravel(), return_inverse=True)
    at, slots, seen = (torch.as_tensor(part, device=images.device) for part in (touched, slot, inside))
    layers = (torch.cat([colours, alpha], 1) * seen[:, None]).permute(0, 2, 3, 1).flatten(0, 2)
    colour, cover = layers.new_zeros(len(at), 4).index_add(0, slots, layers).split([3, 1], 1)
    pixels = images.permute(0, 2, 3, 1).reshape(-1, 3)
    # Where copies overlap they share the pixel.
    blended = pixels[at] * (1 - cover).clamp(min=0) + colour / cover.clamp(min=1)
    return pixels.index_copy(0, at, blended).view(-1, height, width, 3).permute(0, 3, 1, 2)
