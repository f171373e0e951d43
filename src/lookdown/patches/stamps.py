"""Drawing each copy of a patch in a small window of its own, before it goes into its image."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lookdown.patches.atlas import Atlas
from lookdown.patches.copies import Copies, Group, Jitter, Stamp
from lookdown.physics.light import illuminate
from lookdown.physics.optics import blurred_pixels
from lookdown.physics.tensors import NOISE_STARTS, constant, noise_series
from lookdown.scenes.srgb import LUMINANCE, to_linear, to_srgb

_FLOAT32_UP_TO_CELLS = 64
_FLOAT32_UP_TO_TEXTURES = 16
_NOISE_ROW, _NOISE_PLANE = 1031, 700_001
"""Steps through the noise series. They do not depend on the stamp, so a copy's noise does not either."""


def draw_stamps(atlas: Atlas, group: Group, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The stamps' top left corners [K, 2], and their layers [K, 4, h, w]: colour times coverage, coverage."""
    stamp, copies = group
    size = constant((stamp.width, stamp.height), copies.centres)
    corners = (copies.centres - (size - 1) / 2).floor()
    # In float32, the table's sums would lose too much of a cell that is a small part of the atlas.
    cells_across = stamp.size_class_px * stamp.cells_a_pixel
    coarse = cells_across <= _FLOAT32_UP_TO_CELLS and atlas.count <= _FLOAT32_UP_TO_TEXTURES
    precise = dtype if coarse and stamp.cells_a_pixel > 1 else torch.float64
    points, half_sides = _cells(copies, stamp, corners, precise)
    low = (points - half_sides).clamp(-1, 1)
    high = (points + half_sides).clamp(-1, 1)
    weight = copies.opacity.to(precise).view(-1, 1, 1, 1) / _area(2 * half_sides)
    colour = (atlas.integrals(copies.texture, copies.bands, low, high) * weight).to(dtype)
    coverage = (_area(high - low) * weight).to(dtype)

    if copies.lighting:
        lit = illuminate(colour, coverage, points.to(dtype), copies.lighting)
        layers = blurred_pixels(lit, stamp.cells_a_pixel, copies.lighting.blur_px, stamp.margin_px)
    else:
        layers = functional.avg_pool2d(torch.cat([colour, coverage], 1), stamp.cells_a_pixel)
    if copies.jitter:
        layers = _jittered(layers, copies.jitter, (corners - copies.centres.floor()).long())
    if stamp.any_grey:
        layers = _greyed(layers, copies.grey, linear=copies.lighting is not None)
    return corners.long() - stamp.margin_px, layers


def _greyed(layers: Tensor, grey: Tensor, linear: bool) -> Tensor:
    """The `grey` copies as a sensor with no colour filters records them: by the luminance of their light."""
    colour, coverage = layers.split([3, 1], 1)
    light = colour if linear else to_linear(colour / coverage.clamp(min=1e-6))
    luminance = (light * constant(LUMINANCE, light)[:, None, None]).sum(1, keepdim=True)
    recorded = luminance if linear else to_srgb(luminance) * coverage
    return torch.cat([torch.where(grey.view(-1, 1, 1, 1), recorded, colour), coverage], 1)


def _cells(copies: Copies, stamp: Stamp, corners: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The cells' centres [K, 2, h, w] and half their sides [K, 2, 1, 1], where a copy spans -1 to 1."""
    cos, sin = copies.angles.cos(), copies.angles.sin()
    to_copy = torch.stack([cos, sin, -sin, cos], 1).view(-1, 2, 2)
    if copies.lighting:
        tilt = copies.lighting.tilt
        to_copy = to_copy + (to_copy * tilt[:, None]).sum(2, keepdim=True) * tilt[:, None]
    to_copy = to_copy * (2 / copies.sizes[:, :, None])
    first_cell = corners - copies.centres + 0.5 / stamp.cells_a_pixel

    def along(axis: int, length_px: int) -> Tensor:
        steps = torch.arange(length_px * stamp.cells_a_pixel, dtype=corners.dtype, device=corners.device)
        offsets = first_cell[:, axis, None, None] + steps / stamp.cells_a_pixel
        return (offsets * to_copy[:, :, axis, None]).to(dtype)

    centres = along(0, stamp.width)[:, :, None] + along(1, stamp.height)[..., None]
    half_sides = to_copy.norm(dim=2) / (2 * stamp.cells_a_pixel)
    return centres, half_sides.to(dtype)[..., None, None]


def _area(sides: Tensor) -> Tensor:
    return sides[:, :1] * sides[:, 1:]


def _jittered(layers: Tensor, jitter: Jitter, corners: Tensor) -> Tensor:
    """`corners` [K, 2] are the stamps', measured from the pixel at the centre of each copy."""

    def per_copy(values: Tensor) -> Tensor:
        return values.view(-1, 1, 1, 1)

    def steps(count: int) -> Tensor:
        return torch.arange(count, device=layers.device)

    x = per_copy(corners[:, 0]) + steps(layers.shape[3])
    y = per_copy(corners[:, 1]) + steps(layers.shape[2])[:, None]
    places = per_copy(jitter.noise_start) + steps(3)[:, None, None] * _NOISE_PLANE + y * _NOISE_ROW + x
    uniform = torch.erf(noise_series(0, layers.device)[places % NOISE_STARTS] / math.sqrt(2))

    colour, coverage = layers.split([3, 1], 1)
    colour = colour / coverage.clamp(min=1e-6) * per_copy(jitter.contrast) + per_copy(jitter.brightness)
    colour = (colour + uniform * per_copy(jitter.noise)).clamp(0, 1)
    return torch.cat([colour * coverage, coverage], 1)
