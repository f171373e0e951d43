"""Textures as summed-area tables, from which the average over any box is read in four look-ups.

So nothing aliases at any scale, and a patch drawn upright at its own size is copied exactly.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lookdown.physics.tensors import constant

Textures = Tensor | Sequence[Tensor]
"""[T, 3, h, w], or T textures [3, h, w] of any sizes."""


class Atlas:
    """The tables of several textures, one below another, so that one look-up serves every copy."""

    def __init__(self, textures: Textures) -> None:
        if isinstance(textures, Tensor):
            sizes = [(textures.shape[3], textures.shape[2])] * len(textures)
            tables = _summed(textures)
            self._table = tables.transpose(0, 1).flatten(1, 2)
        else:
            sizes = [(texture.shape[2], texture.shape[1]) for texture in textures]
            widest = max(width for width, _ in sizes)
            self._table = torch.cat([_summed(texture, widest) for texture in textures], 1)
        self.count = len(sizes)
        # Each texture's top left corner and its size, in units in which the atlas spans -1 to 1.
        rows, columns = self._table.shape[1:]
        texel_width = 2 / (columns - 1)
        texel_height = 2 / (rows - 1)
        places = []
        top = 0
        for width, height in sizes:
            places.append(((-1.0, top * texel_height - 1), (width * texel_width, height * texel_height)))
            top += height + 2
        self._places = tuple(places)

    def integrals(self, texture: Tensor, bands: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """[K, 3, h, w]: each copy's colour, integrated over boxes from `low` to `high` [K, 2, h, w].

        A copy spans -1 to 1, and shows the `bands` [K, 2] of the `texture` [K].
        """
        corner, size = constant(self._places, low)[texture].unbind(1)
        top, bottom = bands.to(low.dtype).split(1, 1)
        shown = torch.cat([torch.ones_like(top), bottom - top], 1)
        half = size * shown / 2
        middle = corner + size * functional.pad(top, (1, 0)) + half
        left, upper = middle[..., None, None].addcmul(low, half[..., None, None]).unbind(1)
        right, lower = middle[..., None, None].addcmul(high, half[..., None, None]).unbind(1)
        # The corners go in as a batch, which is what the CPU's kernel shares among its cores.
        xs = torch.stack([left, right, left, right])
        ys = torch.stack([upper, lower, lower, upper])
        sums = functional.grid_sample(
            self._table.to(low.dtype).expand(4, -1, -1, -1),
            torch.stack([xs, ys], -1).view(4, 1, -1, 2),
            padding_mode="border",
            align_corners=True,
        )
        upper_left, lower_right, lower_left, upper_right = sums
        inside = (upper_left + lower_right - lower_left - upper_right).view(3, *left.shape)
        return inside.transpose(0, 1) / (bottom - top)[..., None, None]


def _summed(texture: Tensor, width: int = 0) -> Tensor:
    """The table of a texture that spans -1 to 1, at least `width` texels wide.

    Its last row is repeated, so that a look-up on the edge takes nothing from the next table.
    """
    rows, columns = texture.shape[-2:]
    texels = texture.double() * (4 / (rows * columns))
    return functional.pad(texels, (1, max(width - columns, 0), 1, 1)).cumsum(-2).cumsum(-1)
