"""Copies of patches as tensors, in the form that the renderer takes.

The renderer draws each copy in a small window of its own, called a stamp. Copies of about one size form a
group and share one stamp size, so that one bus does not set the cost of a hundred cars.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.patches.placement import Poses
from lookdown.physics.light import PrintLighting
from lookdown.physics.tensors import map_columns

_SMALLEST_CLASS_PX = 16
_FINEST_CELLS_UP_TO_PX = {"printed": 128, "pasted": 64}


class Jitter(NamedTuple):
    """Digital changes to the colours of K pasted copies, as the published attacks make them. Each is [K]."""

    contrast: Tensor
    brightness: Tensor
    noise: Tensor
    """The limit of the uniform noise on each pixel."""
    noise_start: Tensor


class Copies(NamedTuple):
    """K slots, each for one copy of a patch in one image of a batch."""

    image: Tensor
    """[K]: which image of the batch it lies in."""
    texture: Tensor
    """[K]: which texture it shows."""
    target: Tensor
    """[K]: its row in the scene's truth, or -1."""
    centres: Tensor
    sizes: Tensor
    angles: Tensor
    bands: Tensor
    """These four are as in `Poses`."""
    opacity: Tensor
    """[K]. It is 0 in an empty slot."""
    grey: Tensor
    """[K]: whether its image is grey, so that only its brightness is recorded."""
    lighting: PrintLighting[Tensor] | None
    """For prints. Without it, the copies are pasted in sRGB."""
    jitter: Jitter | None = None

    @classmethod
    def of(
        cls, poses: Poses, image: np.ndarray, texture: np.ndarray, opacity: np.ndarray, grey: np.ndarray
    ) -> Copies:
        """From poses, and arrays with a value for each."""
        count = len(poses.angles)
        bands = np.array([[0.0, 1.0]]).repeat(count, 0) if poses.bands is None else poses.bands
        return cls(
            image=torch.from_numpy(image),
            texture=torch.from_numpy(texture),
            target=torch.from_numpy(np.full(count, -1) if poses.targets is None else poses.targets),
            centres=_float64(poses.centres),
            sizes=_float64(poses.sizes),
            angles=_float64(poses.angles),
            bands=_float64(bands),
            opacity=_float64(opacity),
            grey=torch.from_numpy(grey),
            lighting=map_columns(_float64, poses.lighting),  # type: ignore[arg-type]
        )

    @property
    def poses(self) -> Poses:
        """Where the slots lie, as arrays. The copies must be on the CPU."""
        return Poses(
            self.centres.numpy(), self.sizes.numpy(), self.angles.numpy(), targets=self.target.numpy()
        )

    def only(self, rows: np.ndarray) -> Copies:
        """The slots at these indices. The copies must be on the CPU."""
        return map_columns(lambda column: torch.from_numpy(column.numpy()[rows]), self)


class Stamp(NamedTuple):
    """How a group's copies are drawn. It decides every shape in the renderer."""

    size_class_px: int
    """The power of two that no side of any copy is longer than."""
    cells_a_pixel: int
    """A turned or blurred pixel is made up of finer cells, this many along each side."""
    width: int
    height: int
    margin_px: int
    """Added all round, for a print's blur."""
    any_grey: bool

    def for_any_angle(self) -> Stamp:
        """A stamp that holds these copies when they are turned further."""
        if self.cells_a_pixel > 1:
            return self
        side = holding(math.hypot(self.width, self.height))
        return self._replace(cells_a_pixel=2, width=side, height=side)


class Group(NamedTuple):
    """Copies that share a stamp size."""

    stamp: Stamp
    copies: Copies


def grouped(copies: Copies, largest_sizes: np.ndarray, turned: bool, margin_px: int) -> tuple[Group, ...]:
    """Sort copies by the sizes [K, 2] that they can reach, in stamps that hold them however they are drawn.

    `turned` says whether they may lie at an angle.
    """
    printed = copies.lighting is not None
    size_classes = 2 ** np.ceil(np.log2(largest_sizes.max(1).clip(min=_SMALLEST_CLASS_PX)))
    any_grey = bool(copies.grey.numpy().any())
    groups = []
    for size_class_px in sorted(set(size_classes.tolist())):
        rows = np.flatnonzero(size_classes == size_class_px)
        if printed or turned:
            width = height = np.hypot(*largest_sizes[rows].T).max()
            finest = size_class_px <= _FINEST_CELLS_UP_TO_PX["printed" if printed else "pasted"]
            cells_a_pixel = 3 if finest else 2
        else:
            width, height = largest_sizes[rows].max(0)
            cells_a_pixel = 1
        stamp = Stamp(int(size_class_px), cells_a_pixel, holding(width), holding(height), margin_px, any_grey)
        groups.append(Group(stamp, copies if len(rows) == len(size_classes) else copies.only(rows)))
    return tuple(groups)


def holding(length_px: float) -> int:
    """How many whole pixels hold a length, wherever between two pixels it starts."""
    return math.ceil(length_px) + 1


def merged(groups: Iterable[Group]) -> tuple[Group, ...]:
    """As few groups as possible: those that are drawn alike become one, in the largest of their stamps."""
    alike: dict[tuple[int, int, bool], list[Group]] = {}
    for group in groups:
        kind = group.stamp.size_class_px, group.stamp.cells_a_pixel, group.copies.jitter is None
        alike.setdefault(kind, []).append(group)
    return tuple(_as_one(alike[kind]) for kind in sorted(alike))


def _as_one(groups: list[Group]) -> Group:
    if len(groups) == 1:
        return groups[0]
    stamp = map_columns(max, *(group.stamp for group in groups))
    copies = map_columns(lambda *columns: torch.cat(columns), *(group.copies for group in groups))
    return Group(stamp, copies)


def _float64(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float64))
