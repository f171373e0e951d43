"""Where a patch goes in a scene, and how that varies from one optimisation step to the next."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt

from lookdown.errors import LookdownError
from lookdown.patches.size import Size
from lookdown.scenes.scene import Scene


def _valid_size(text: str) -> str:
    try:
        Size.parse(text)
    except LookdownError as error:
        raise ValueError(str(error)) from error
    return text


SizeText = Annotated[str, AfterValidator(_valid_size)]
Opacity = Annotated[float, Field(gt=0, le=1)]


class Poses(NamedTuple):
    """The copies of a patch in one image."""

    centres: np.ndarray
    """[K, 2]: x and y in pixels."""
    sizes: np.ndarray
    """[K, 2]: width and height in pixels."""
    angles: np.ndarray
    """[K], radians, clockwise as the image is seen."""

    @property
    def reach(self) -> np.ndarray:
        """[K, 2]: half the width and height of the upright box around each copy."""
        cos, sin = abs(np.cos(self.angles))[:, None], abs(np.sin(self.angles))[:, None]
        return (self.sizes * cos + self.sizes[:, ::-1] * sin) / 2

    @property
    def boxes(self) -> np.ndarray:
        return np.hstack([self.centres - self.reach, self.centres + self.reach])

    def within(self, x: int, y: int, width: int, height: int) -> "Poses":
        """The copies that touch a window, in its coordinates."""
        boxes = self.boxes
        seen = (boxes[:, 2:] > (x, y)).all(1) & (boxes[:, :2] < (x + width, y + height)).all(1)
        return Poses(self.centres[seen] - (x, y), self.sizes[seen], self.angles[seen])


class Placement(BaseModel, frozen=True, extra="forbid"):
    kind: Literal["scene", "vehicle"]
    """One patch at a fixed place, or one on the centre of every vehicle."""
    size: SizeText
    position_px: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """x and y of a scene patch's top left corner."""
    opacity: Opacity = 1.0

    def poses(self, scene: Scene, scale: float = 1.0) -> Poses:
        sizes = self._sizes_px(scene) * scale
        centres = scene.truth.centres if self.kind == "vehicle" else self.position_px + sizes / 2
        return Poses(centres.astype(float), sizes, np.zeros(len(sizes)))

    def typical_px(self, scenes: Sequence[Scene], scale: float = 1.0) -> tuple[int, int]:
        """The median width and height at which the patch is drawn."""
        sizes = np.concatenate([self._sizes_px(scene) for scene in scenes]) * scale
        width, height = np.median(sizes, axis=0).round().clip(min=1) if len(sizes) else (1, 1)
        return int(width), int(height)

    def check(self, scenes: Sequence[Scene], scale: float = 1.0) -> None:
        """Raise now what would otherwise stop the work half way."""
        corner = self.position_px if self.kind == "scene" else (0, 0)
        for scene in scenes:
            sizes = self._sizes_px(scene) * scale
            if (corner + sizes > (scene.width + 0.5, scene.height + 0.5)).any():
                width, height = sizes.max(0)
                at = f" at {corner[0]},{corner[1]}" if any(corner) else ""
                raise LookdownError(
                    f"A {self.size} patch{f' scaled by {scale:g}' if scale != 1 else ''} is "
                    f"{width:.0f}x{height:.0f} px{at}, which does not fit in {scene.name} "
                    f"({scene.width}x{scene.height} px). Give a smaller size."
                )

    def _sizes_px(self, scene: Scene) -> np.ndarray:
        size = Size.parse(self.size)
        count = len(scene.truth) if self.kind == "vehicle" else 1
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


def shaken(
    poses: Poses,
    scene: Scene,
    placement: Placement,
    rotation_deg: float,
    translation: float,
    generator: np.random.Generator,
) -> Poses:
    """Turn each copy, and move it by up to `translation` of the room that it has."""
    count = len(poses.angles)
    poses = poses._replace(angles=np.radians(generator.uniform(-rotation_deg, rotation_deg, count)))
    if placement.kind == "vehicle":
        shift = generator.uniform(-0.5, 0.5, (count, 2)) * scene.truth.sizes
        return poses._replace(centres=poses.centres + translation * shift)
    low = poses.reach
    high = np.maximum((scene.width, scene.height) - low, low)
    anywhere = low + generator.random((count, 2)) * (high - low)
    shift = (translation * (anywhere - poses.centres)).round()
    return poses._replace(centres=(poses.centres + shift).clip(low, high))
