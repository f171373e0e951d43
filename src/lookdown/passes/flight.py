"""The frames of a short overflight, made from one labelled still.

A still holds no ground beyond its edges, so the view keeps to it, as a gimbal does that holds one place.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.scenes.detections import Detections, areas
from lookdown.scenes.scene import ClipFrame, Scene, Window
from lookdown.scenes.srgb import to_linear, to_srgb

_DRIFT = 0.08
"""Over a whole pass, as a share of the frame's shorter side."""
_TURN_DEG = 6.0
"""The most over a whole pass, either way."""
_TILT = 0.04
"""The most that the scale at a corner changes over a whole pass, as the camera pitches and rolls."""
_SHAKE_PX = 0.5
"""Each frame is off its course by up to this, so that every place within a pixel is tried."""
_MOST_TARGET_LENGTHS_A_FRAME = 0.1
"""How far each of drift, turn and tilt may move a target between frames. A tracker needs boxes to overlap."""
_IN_VIEW = 0.75
"""A target with less of its box in the frame is not looked for in it."""


@dataclass(frozen=True, eq=False)
class FlownRaster:
    """One frame of a still. Ground that the still does not hold is filled with its mean colour."""

    still: Scene
    view: np.ndarray
    """[3, 3]: the homography from the still's pixels to the frame's."""
    smear_px: tuple[float, float]
    """How far the picture moves along x and y while the shutter is open."""

    @property
    def width(self) -> int:
        return self.still.width

    @property
    def height(self) -> int:
        return self.still.height

    @property
    def grey(self) -> bool:
        return self.still.grey

    def read(self, window: Window) -> np.ndarray:
        light, mean = _light_of(self.still)
        # Bilinear sampling would blur a scene that has already been through a camera.
        seen = functional.grid_sample(light, self._grid(window), "bicubic", align_corners=False)[0]
        for axis, length_px in zip((2, 1), self.smear_px, strict=True):
            seen = _blurred(seen, axis, variance=length_px**2 / 12)
        return to_srgb((seen + mean).clamp_(0, 1)).numpy()

    def _grid(self, window: Window) -> Tensor:
        """[1, height, width, 2]: where each pixel of the window lies in the still, which spans -1 to 1."""
        to_grid = np.array([[2 / self.width, 0, -1], [0, 2 / self.height, -1], [0, 0, 1]])
        back = torch.from_numpy(to_grid @ np.linalg.inv(self.view)).float()[:, :, None, None]
        x = torch.arange(window.width) + (window.x + 0.5)
        y = torch.arange(window.height)[:, None] + (window.y + 0.5)
        points = back[:, 0] * x + (back[:, 1] * y + back[:, 2])
        return (points[:2] / points[2]).permute(1, 2, 0)[None]

    def fingerprint(self) -> str:
        return f"{self.still.raster.fingerprint()}~{self.view.round(9).tolist()},{self.smear_px}"


@lru_cache(maxsize=1)
def _light_of(still: Scene) -> tuple[Tensor, Tensor]:
    """The still in linear light [1, 3, H, W], less its mean, and that mean. Its frames come in a row."""
    light = to_linear(torch.from_numpy(still.read()))
    mean = light.mean((1, 2), keepdim=True)
    return (light - mean)[None], mean


def _blurred(image: Tensor, axis: int, variance: float) -> Tensor:
    """Each round gives some of a pixel to its two neighbours, which adds up to half a pixel squared."""
    rounds = math.ceil(2 * variance)
    for _ in range(rounds):
        flow = image.diff(dim=axis).mul_(variance / rounds / 2)
        image.narrow(axis, 0, flow.shape[axis]).add_(flow)
        image.narrow(axis, 1, flow.shape[axis]).sub_(flow)
    return image


def frames_of(
    still: Scene, count: int, frames_a_second: float, motion_px: float, rng: np.random.Generator
) -> list[Scene]:
    """A pass over `still`, each frame with its own labels. `motion_px` is the camera's longest smear."""
    numbered = replace(still.truth, track_ids=np.arange(len(still.truth)))
    whole_areas = areas(numbered.boxes)
    frames = []
    for number, view in enumerate(_draw_views(still, count, rng), 1):
        length_px = round(rng.uniform(0, motion_px), 3)
        smear_px = (length_px, 0.0) if rng.random() < 0.5 else (0.0, length_px)
        truth = _followed(numbered, view).cropped(still.width, still.height)
        in_view = areas(truth.boxes) >= _IN_VIEW * whole_areas
        frame = replace(
            still,
            raster=FlownRaster(still, view, smear_px),
            truth=truth[in_view],
            ignored=Detections.join([_followed(still.ignored, view), truth[~in_view]]),
            frame=ClipFrame(still.name, number, frames_a_second),
        )
        frames.append(frame)
    return frames


def _draw_views(still: Scene, count: int, rng: np.random.Generator) -> np.ndarray:
    """[count, 3, 3]: a steady drift, turn and tilt about the middle of the still, with some shake."""
    middle = np.array([still.width, still.height]) / 2
    corner_px = float(np.hypot(*middle))
    target_px = float(np.median(still.truth.sizes.max(1))) if len(still.truth) else math.inf
    farthest_px = _MOST_TARGET_LENGTHS_A_FRAME * target_px * count
    drift_px = min(_DRIFT * 2 * middle.min(), farthest_px) * _any_direction(rng)
    turn = min(math.radians(_TURN_DEG), farthest_px / corner_px) * rng.uniform(-1, 1)
    tilt = min(_TILT, farthest_px / corner_px) * rng.random() * _any_direction(rng)

    along = np.linspace(-0.5, 0.5, count)
    about_middle = np.zeros((count, 3, 3))
    about_middle[:, 0, 0] = about_middle[:, 1, 1] = np.cos(along * turn)
    about_middle[:, 1, 0] = np.sin(along * turn)
    about_middle[:, 0, 1] = -about_middle[:, 1, 0]
    about_middle[:, :2, 2] = along[:, None] * drift_px + rng.uniform(-_SHAKE_PX, _SHAKE_PX, (count, 2))
    about_middle[:, 2, :2] = along[:, None] * tilt / corner_px
    about_middle[:, 2, 2] = 1
    return _shift(middle) @ about_middle @ _shift(-middle)


def _any_direction(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * math.pi)
    return np.array([math.cos(angle), math.sin(angle)])


def _shift(by: np.ndarray) -> np.ndarray:
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]])


def _followed(boxes: Detections, view: np.ndarray) -> Detections:
    """Boxes keep their size: at these small angles, the box round a turned box would fit its target worse."""
    points = boxes.centres @ view[:, :2].T + view[:, 2]
    shifts = (points[:, :2] / points[:, 2:] - boxes.centres).astype(np.float32)
    moved = replace(boxes, boxes=boxes.boxes + np.tile(shifts, 2))
    if boxes.oriented is None:
        return moved
    oriented = boxes.oriented.copy()
    oriented[:, :2] += shifts
    oriented[:, 4] += math.atan2(view[1, 0] - view[0, 1], view[0, 0] + view[1, 1])
    return replace(moved, oriented=oriented)
