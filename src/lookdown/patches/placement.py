"""Where a patch goes in a scene, and how that varies from one optimisation step to the next."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from lookdown.errors import LookdownError
from lookdown.physics.light import PrintLighting
from lookdown.physics.tensors import map_columns
from lookdown.scenes.detections import shares_inside
from lookdown.scenes.scene import Scene
from lookdown.units import Size

Kind = Literal["scene", "vehicle", "ground"]
_GAP_OVER_DIAGONAL = 0.08
Opacity = Annotated[float, Field(gt=0, le=1)]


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
    def empty(cls) -> "Poses":
        return cls(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))

    @classmethod
    def join(cls, parts: Sequence["Poses"]) -> "Poses":
        """All the copies of several sets of the same kind."""
        return parts[0] if len(parts) == 1 else map_columns(lambda *columns: np.concatenate(columns), *parts)

    def only(self, keep: np.ndarray) -> "Poses":
        """The copies that a mask or an array of indices picks."""
        return map_columns(lambda column: column[keep], self)

    @property
    def reach(self) -> np.ndarray:
        """[K, 2]: half the width and height of the upright box around each copy."""
        cos, sin = abs(np.cos(self.angles))[:, None], abs(np.sin(self.angles))[:, None]
        return (self.sizes * cos + self.sizes[:, ::-1] * sin) / 2

    @property
    def boxes(self) -> np.ndarray:
        return np.hstack([self.centres - self.reach, self.centres + self.reach])


class Placement(BaseModel, frozen=True, extra="forbid"):
    kind: Kind
    """One patch at a fixed place, one on the centre of every vehicle, or one on the ground beside each."""
    size: Size
    position_px: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """x and y of a scene patch's top left corner."""
    opacity: Opacity = 1.0

    def poses(self, scene: Scene, scale: float = 1.0) -> Poses:
        sizes = self.sizes_px(scene) * scale
        if self.kind == "ground":
            centres = _beside_vehicles(scene, sizes)
        else:
            centres = scene.truth.centres if self.kind == "vehicle" else self.position_px + sizes / 2
        targets = np.full(1, -1) if self.kind == "scene" else np.arange(len(sizes))
        return Poses(centres.astype(float), sizes, np.zeros(len(sizes)), targets=targets)

    def median_px(self, scenes: Sequence[Scene], scale: float = 1.0) -> list[float]:
        """The median width and height at which the patch is drawn."""
        sizes = np.concatenate([self.sizes_px(scene) for scene in scenes]) * scale
        return np.median(sizes, axis=0).tolist() if len(sizes) else [1.0, 1.0]

    def typical_px(self, scenes: Sequence[Scene], scale: float = 1.0) -> tuple[int, int]:
        width, height = (max(round(side), 1) for side in self.median_px(scenes, scale))
        return width, height

    def check(self, scenes: Sequence[Scene], scale: float = 1.0) -> None:
        """Raise now what would otherwise stop the work half way."""
        corner = self.position_px if self.kind == "scene" else (0, 0)
        for scene in scenes:
            sizes = self.sizes_px(scene) * scale
            if (corner + sizes > (scene.width + 0.5, scene.height + 0.5)).any():
                width, height = sizes.max(0)
                at = f" at {corner[0]},{corner[1]}" if any(corner) else ""
                raise LookdownError(
                    f"A {self.size} patch{f' scaled by {scale:g}' if scale != 1 else ''} is "
                    f"{width:.0f}x{height:.0f} px{at}, which does not fit in {scene.name} "
                    f"({scene.width}x{scene.height} px). Give a smaller size."
                )

    def sizes_px(self, scene: Scene) -> np.ndarray:
        size = self.size
        count = 1 if self.kind == "scene" else len(scene.truth)
        unit_px = np.ones(count)
        if size.unit == "diagonal":
            if self.kind == "scene":
                raise LookdownError(
                    f"{self.size} is a share of a vehicle, but this patch lies in the scene. "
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
        return unit_px[:, None] * (size.width, size.height)


def implied_kind(kind: Kind, size: object) -> Kind:
    """A share of a vehicle means nothing for a patch in the scene."""
    return "vehicle" if kind == "scene" and str(size).endswith("%") else kind


def _beside_vehicles(scene: Scene, sizes: np.ndarray) -> np.ndarray:
    """Clear of each box at any heading: along its long side, unless a neighbour or the edge is in the way."""
    truth = scene.truth
    radius = np.hypot(*sizes.T)[:, None] / 2
    away = truth.sizes / 2 + radius + _GAP_OVER_DIAGONAL * truth.diagonals[:, None]
    places = truth.centres + np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[:, None] * away
    frame = np.array([[0, 0, scene.width, scene.height]])

    def blocked(centres: np.ndarray) -> np.ndarray:
        boxes = np.hstack([centres - radius, centres + radius])
        return shares_inside(boxes, truth.boxes).sum(1) + 1 - shares_inside(boxes, frame)[:, 0]

    cost = np.array([blocked(centres) for centres in places]).round(3) + 1e-6 * away.T.repeat(2, axis=0)
    return places[cost.argmin(0), np.arange(len(truth))]


def shaken(
    poses: Poses,
    scene: Scene,
    placement: Placement,
    rotation_deg: float,
    translation: float,
    rng: np.random.Generator,
) -> Poses:
    """Turn each copy, and move it by up to `translation` of the room that it has."""
    count = len(poses.angles)
    poses = poses._replace(angles=np.radians(rng.uniform(-rotation_deg, rotation_deg, count)))
    if placement.kind != "scene":
        shift = rng.uniform(-0.5, 0.5, (count, 2)) * scene.truth.sizes
        return poses._replace(centres=poses.centres + translation * shift)
    low = poses.reach
    high = np.maximum((scene.width, scene.height) - low, low)
    anywhere = low + rng.random((count, 2)) * (high - low)
    shift = (translation * (anywhere - poses.centres)).round()
    return poses._replace(centres=(poses.centres + shift).clip(low, high))
