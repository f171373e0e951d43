"""What a patch is laid on and how large it is, and the poses of its copies in a picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from lookdown.errors import LookdownError
from lookdown.options import Opacity, PlacementKind
from lookdown.physics.light import PrintLighting
from lookdown.physics.tensors import map_columns
from lookdown.scenes.scene import Scene
from lookdown.units import Size

STRIPS_A_TARGET = 3
STRIP_SIZE = Size("3.2x0.2m")
"""Each of the strips that Du et al. (2022) laid round a car."""


class Poses(NamedTuple):
    """The copies of a patch in one image."""

    centres: np.ndarray
    """[K, 2]: x and y in pixels."""
    sizes: np.ndarray
    """[K, 2]: width and height in pixels."""
    angles: np.ndarray
    """[K], radians, clockwise as the image is seen."""
    lighting: PrintLighting[np.ndarray] | None = None
    """For prints. Without it, the copies are pasted digitally."""
    targets: np.ndarray | None = None
    """[K]: the row of the scene's truth that each copy belongs to, or -1 for a patch in the scene."""
    bands: np.ndarray | None = None
    """[K, 2]: the top and bottom of the part of the texture that each shows, from 0 to 1. None is all."""

    @classmethod
    def empty(cls) -> Poses:
        return cls(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))

    @classmethod
    def join(cls, parts: Sequence[Poses]) -> Poses:
        """All the copies of several sets of the same kind."""
        return parts[0] if len(parts) == 1 else map_columns(lambda *columns: np.concatenate(columns), *parts)

    def only(self, keep: np.ndarray) -> Poses:
        """The copies that a mask or an array of indices picks."""
        return map_columns(lambda column: column[keep], self)

    @property
    def reach(self) -> np.ndarray:
        """[K, 2]: half the width and height of the upright box around each copy."""
        cos, sin = abs(np.cos(self.angles))[:, None], abs(np.sin(self.angles))[:, None]
        return (self.sizes * cos + self.sizes[:, ::-1] * sin) / 2

    @property
    def boxes(self) -> np.ndarray:
        """[K, 4]: the upright box around each copy."""
        return np.hstack([self.centres - self.reach, self.centres + self.reach])


class Placement(BaseModel, frozen=True, extra="forbid"):
    """Where a patch's copies go, and their size."""

    kind: PlacementKind
    """`scene` is one patch at a fixed place. `vehicle` is one on every target, and `ground` one beside each.
    `strips` is three strips on the ground round each, which are the top, middle and bottom of the picture."""
    size: Size
    """Of one copy, or of one strip."""
    position_px: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """x and y of a scene patch's top left corner."""
    opacity: Opacity = 1.0
    aligned: bool | None = None
    """Whether each copy is lined up with its target. By default it is, unless it is square."""

    @property
    def lined_up(self) -> bool:
        """Whether copies lie along their targets. Strips always do; a patch in the scene has no target."""
        if self.kind in ("scene", "strips"):
            return self.kind == "strips"
        return self.size.width != self.size.height if self.aligned is None else self.aligned

    @property
    def picture_size_m(self) -> tuple[float, float] | None:
        """The width and height at which to print the whole picture, if the size is one on the ground."""
        sides = self.size.in_metres
        if sides and self.kind == "strips":
            return max(sides), STRIPS_A_TARGET * min(sides)
        return sides

    def median_px(self, scenes: Sequence[Scene], scale: float = 1.0) -> list[float]:
        """The median width and height at which a copy is drawn."""
        sizes = np.concatenate([self.sizes_px(scene) for scene in scenes]) * scale
        return np.median(sizes, axis=0).tolist() if len(sizes) else [1.0, 1.0]

    def typical_px(self, scenes: Sequence[Scene], scale: float = 1.0) -> tuple[int, int]:
        """`median_px` in whole pixels."""
        width, height = (max(round(side), 1) for side in self.median_px(scenes, scale))
        return width, height

    def texture_px(self, scenes: Sequence[Scene], scale: float = 1.0) -> tuple[int, int]:
        """The width and height of a texture that is drawn at about a texel to a pixel."""
        width, height = self.typical_px(scenes, scale)
        return width, height * STRIPS_A_TARGET if self.kind == "strips" else height

    def check(self, scenes: Sequence[Scene], scale: float = 1.0) -> None:
        """Raise now what would otherwise stop the work half way."""
        corner = self.position_px if self.kind == "scene" else (0, 0)
        for scene in scenes:
            sizes = self.sizes_px(scene) * scale
            if (corner + sizes > (scene.width + 0.5, scene.height + 0.5)).any():
                width, height = sizes.max(0)
                scaled = f" scaled by {scale:g}" if scale != 1 else ""
                at = f" at {corner[0]},{corner[1]}" if any(corner) else ""
                raise LookdownError(
                    f"A {self.size} patch{scaled} is {width:.0f}x{height:.0f} px{at}, which does not fit in "
                    f"{scene.name} ({scene.width}x{scene.height} px). Give a smaller size."
                )

    def sizes_px(self, scene: Scene) -> np.ndarray:
        """[K, 2]: the width and height of the scene's one copy, or of each target's."""
        size = self.size
        count = 1 if self.kind == "scene" else len(scene.truth)
        unit_px = np.ones(count)
        if size.unit == "diagonal":
            if self.kind == "scene":
                raise LookdownError(
                    f"{self.size} is a share of a target, but this patch lies in the scene. "
                    "Give its size in px, m or ft."
                )
            unit_px = scene.truth.diagonals.astype(float)
        elif size.unit == "m":
            if scene.gsd_m is None:
                raise LookdownError(
                    f"A size of {self.size} needs the ground resolution, and {scene.name} has none. "
                    "Give it with --gsd (metres a pixel), or give the size in px or %."
                )
            unit_px /= scene.gsd_m
        sides = [size.width, size.height]
        return unit_px[:, None] * (sorted(sides, reverse=True) if self.kind == "strips" else sides)


def implied_kind(kind: PlacementKind, size: object) -> PlacementKind:
    """A share of a target means nothing for a patch in the scene."""
    return "vehicle" if kind == "scene" and str(size).endswith("%") else kind
