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
from lookdown.physics.tensors import map_columns, most_precise
from lookdown.runs.devices import to_device
from lookdown.scenes.srgb import to_linear, to_srgb


def render(images: Tensor, texture: Tensor, poses: Sequence[Poses], opacity: float = 1.0) -> Tensor:
    """Put one `texture` [3, h, w] into `images` [B, 3, H, W], at poses that are known for each image.

    Poses with lighting are prints, and the texture is then linear reflectance. Others are pasted in sRGB.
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
    return render_groups(images, texture[None], [on_device(group, images.device) for group in groups])


def on_device(group: Group, device: torch.device) -> Group:
    """The group with its tensors on a device, sent without waiting for it."""
    if group.copies.image.device == device:
        return group

    def send(column: Tensor) -> Tensor:
        return to_device(column.to(most_precise(device)) if column.dtype == torch.float64 else column, device)

    return Group(group.stamp, map_columns(send, group.copies))


def render_groups(images: Tensor, textures: Textures, groups: Sequence[Group]) -> Tensor:
    """Draw the groups' copies into `images`. Prints are blended in linear light, and others in sRGB."""
    if not groups:
        return images
    atlas = Atlas(textures)
    pixels, layers = [], []
    for group in groups:
        corners, stamps = draw_stamps(atlas, group, images.dtype)
        places, inside = _places(corners, group.copies.image, stamps.shape[2:], images.shape[2:])
        pixels.append(places.flatten())
        layers.append((stamps.transpose(0, 1) * inside).flatten(1))
    printed = groups[0].copies.lighting is not None
    return _composite(images, torch.cat(pixels), torch.cat(layers, 1), printed)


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


def _composite(images: Tensor, pixels: Tensor, layers: Tensor, linear: bool) -> Tensor:
    """Blend `layers` [4, P] into the images at `pixels` [P]. Copies that overlap share the pixel."""
    # Of the entries for one pixel, one is chosen to collect all the layers. The others are left empty.
    entries = torch.arange(len(pixels), dtype=torch.int32, device=pixels.device)
    collector = entries.new_empty(images.numel()).scatter_(0, pixels, entries).gather(0, pixels)
    sums = torch.zeros_like(layers).scatter_add(1, collector.long().expand(4, -1), layers)
    colour, coverage = sums.split([3, 1])
    coverage = (
        coverage.detach()
    )  # It does not depend on the texture, so this only shortens the backward pass.

    channel_starts = torch.arange(3, device=pixels.device)[:, None] * images[0, 0].numel()
    places = (pixels + channel_starts).flatten()
    flat = images.flatten()
    before = flat.gather(0, places).view(3, -1)
    under = to_linear(before) if linear else before
    blended = (under * (1 - coverage).clamp(min=0) + colour / coverage.clamp(min=1)).clamp(0, 1)
    change = ((to_srgb(blended) if linear else blended) - before) * (coverage > 0)
    return flat.scatter_add(0, places, change.flatten()).view(images.shape)
