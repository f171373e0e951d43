"""How much of a scene the detector is shown in an attack: all of it, or windows around the patches.

A convolutional detector's score for a target depends mostly on the pixels near it. So an attack can cut a
window around each patched target, and pack many into one image. That image has the size of the scenes, so
a detector that resizes its input sees every target at the scale at which it is deployed. Large scenes hold
more windows than a step needs. For those, the image and the detector's input are made smaller together.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from lookdown.scenes.scene import Scene

_FILL = 0.5
_MOST_CELLS_ACROSS = 8


class Grid(NamedTuple):
    """Equal cells in an image of `width` by `height` pixels, each of which holds one window."""

    columns: int
    rows: int
    width: int
    height: int
    share: float = 1.0
    """The image's side, as a share of its scenes'. The detector's input must be cut to the same share."""

    @property
    def cells(self) -> int:
        """How many windows the image holds."""
        return self.columns * self.rows

    @property
    def size_and_share(self) -> tuple[int, int, float]:
        """Images that agree in these can go through the detector together."""
        return self.width, self.height, self.share

    @property
    def cell_size(self) -> tuple[int, int]:
        """A window's width and height."""
        return self.width // self.columns, self.height // self.rows

    @property
    def corners(self) -> np.ndarray:
        """[cells, 2]: x and y of each cell's top left corner, row by row."""
        row, column = np.divmod(np.arange(self.cells), self.columns)
        return np.column_stack([column, row]) * self.cell_size

    def pack(self, windows: Tensor) -> Tensor:
        """Windows [B * cells, 3, h, w] as images [B, 3, height, width]."""
        if self.cells == 1:
            return windows
        cell_width, cell_height = self.cell_size
        tiled = windows.reshape(-1, self.rows, self.columns, 3, cell_height, cell_width)
        images = tiled.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
        spare = (0, self.width - images.shape[3], 0, self.height - images.shape[2])
        return functional.pad(images, spare, value=_FILL)


class FramingKind(StrEnum):
    """What the detector is shown."""

    WHOLE = "whole images"
    WINDOWS = "windows"
    """One window to an image, for detectors that never resize their input."""
    PACKED = "packed windows"


class Framing(NamedTuple):
    """A way to show scenes to the detector, with the least side of a window."""

    kind: FramingKind = FramingKind.WHOLE
    side_px: int = 0
    usual_scene_px: int = 0
    """For a detector that may resize: the longer side of the scenes that `side_px` is meant for."""
    share: float = 1.0
    """A packed image's side, as a share of its scenes'."""

    def grid(self, scene: Scene) -> Grid:
        """The cells of an image that is made from scenes of this one's size."""
        if self.kind is FramingKind.WHOLE:
            return Grid(1, 1, scene.width, scene.height)
        if self.kind is FramingKind.WINDOWS:
            return Grid(1, 1, min(self.side_px, scene.width), min(self.side_px, scene.height))
        side_px = self.side_px
        if self.usual_scene_px:
            # The detector shrinks a larger scene more, and must still see as much around each target.
            side_px = max(side_px, side_px * max(scene.width, scene.height) // self.usual_scene_px)
        width, height = round(self.share * scene.width), round(self.share * scene.height)
        if not self.usual_scene_px:
            # This detector takes any size, so a small scene need not be cut to less than one window.
            width, height = max(width, min(side_px, scene.width)), max(height, min(side_px, scene.height))
        columns = min(max(width // side_px, 1), _MOST_CELLS_ACROSS)
        rows = min(max(height // side_px, 1), _MOST_CELLS_ACROSS)
        return Grid(columns, rows, width, height, self.share)
