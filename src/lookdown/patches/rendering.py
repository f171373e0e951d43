"""The renderer: the one place where a patch is put into an image, differentiably.

Every shape follows from the images, the textures and the groups' stamps, and nothing is read back from the
device. Only the stamps' pixels are worked on, so the cost follows the patches' area and not the image's.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookdown.patches.atlas import Atlas, Textures
from lookdown.patches.copies import Copies, Group, grouped
from lookdown.patches.placement import Poses
from lookdown.patches.stamps import draw_stamps
from lookdown.physics.optics import blur_reach_px
from lookdown.physics.response import UNPROCESSED, Response
from lookdown.physics.tensors import map_columns
from lookdown.runs.devices import to_device


def render(
    images: Tensor,
    texture: Tensor,
    poses: Sequence[Poses],
    opacity: float = 1.0,
    response: Response = UNPROCESSED,
) -> Tensor:
    """Put one `texture` [3, h, w] into `images` [B, 3, H, W], at poses that are known for each image.

    Poses with lighting are prints, and the texture is then linear reflectance. Others are pasted in sRGB.
    Attacks and scores, whose poses are drawn at random, go through `lookdown.formation`.
    """
    image = np.repeat(np.arange(len(poses)), [len(each.angles) for each in poses])
    if not len(image):
        return images
    joined = Poses.join([each for each in poses if len(each.angles)])
    copies = Copies.of(
        joined, image, np.zeros_like(image), np.full(len(image), opacity), np.zeros(len(image), bool)
    )
    margin_px = blur_reach_px(joined.lighting.blur_px.max()) if joined.lighting else 0
    groups = grouped(copies, joined.sizes, bool(joined.angles.any()), margin_px)
    sent = [on_device(group, images.device) for group in groups]
    pictures = render_groups(images, texture[None], sent, response)
    return pictures.clamp(0, 1) if response.sharpening else pictures


def on_device(group: Group, device: torch.device) -> Group:
    """The group with its tensors on a device, sent without waiting for it."""
    if group.copies.image.device == device:
        return group
    return Group(group.stamp, map_columns(lambda column: to_device(column, device), group.copies))


def render_groups(images: Tensor, textures: Textures, groups: Sequence[Group], response: Response) -> Tensor:
    """Draw the groups' copies into `images`.

    Prints are blended in the light that the camera saw, and go through its `response`. Others are blended
    in sRGB. The halos of sharpening are not clipped here, as the sensor comes next and clips.
    """
    if not groups:
        return images
    atlas = Atlas(textures)
    pixels, layers, insides = [], [], []
    for group in groups:
        corners, stamps = draw_stamps(atlas, group, images.dtype)
        places, inside = _places(corners, group.copies.image, stamps.shape[2:], images.shape[2:])
        pixels.append(places.flatten())
        layers.append((stamps.transpose(0, 1) * inside).flatten(1))
        insides.append(inside)
    # Entries outside their image are sent to a spare place, so that none collects a real pixel's layers.
    in_image = torch.cat([inside.flatten() for inside in insides])
    collected_at = torch.cat(pixels).where(in_image, images.numel())
    colour, coverage = _collected(collected_at, torch.cat(layers, 1), images.numel() + 1).split([3, 1])

    channel_starts = torch.arange(3, device=images.device)[:, None] * images[0, 0].numel()
    places = (torch.cat(pixels) + channel_starts).flatten()
    flat = images.flatten()
    before = flat.gather(0, places).view(3, -1)
    if groups[0].copies.lighting is None:
        after = _blended(before, colour, coverage)
    else:
        after = response.developed(_blended(response.light_of(before, 0), colour, coverage), 0)
    change = (after - before) * (coverage > 0)
    if response.sharpening:
        change = _sharpened(change, insides, response)
    return flat.scatter_add(0, places, change.flatten()).view(images.shape)


def _places(
    corners: Tensor, image: Tensor, stamp_size: Sequence[int], image_size: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """[K, h, w]: where each stamp pixel's red lies in the flattened batch, and whether it is in its image."""
    height, width = image_size
    x = corners[:, 0, None, None] + torch.arange(stamp_size[1], device=corners.device)
    y = corners[:, 1, None, None] + torch.arange(stamp_size[0], device=corners.device)[:, None]
    column = x.clamp(0, width - 1)
    row = y.clamp(0, height - 1)
    places = (image[:, None, None] * (3 * height) + row) * width + column
    return places, (column == x) & (row == y)


def _collected(pixels: Tensor, layers: Tensor, size: int) -> Tensor:
    """`layers` [4, P] at `pixels` [P], with one of each pixel's entries holding their sum and the rest 0."""
    entries = torch.arange(len(pixels), dtype=torch.int32, device=pixels.device)
    collector = entries.new_empty(size).scatter_(0, pixels, entries).gather(0, pixels)
    return torch.zeros_like(layers).scatter_add(1, collector.long().expand(4, -1), layers)


def _blended(under: Tensor, colour: Tensor, coverage: Tensor) -> Tensor:
    """Copies that overlap share the pixel."""
    return under * (1 - coverage).clamp(min=0) + colour / coverage.clamp(min=1)


def _sharpened(change: Tensor, insides: list[Tensor], response: Response) -> Tensor:
    """Sharpen `change` [3, P] stamp by stamp. The mask is linear, so the scene is not sharpened twice."""
    parts = change.split([inside.numel() for inside in insides], 1)
    sharpened = [
        response.sharpened(part.reshape(3, *inside.shape)) * inside
        for part, inside in zip(parts, insides, strict=True)
    ]
    return torch.cat([part.flatten(1) for part in sharpened], 1)
