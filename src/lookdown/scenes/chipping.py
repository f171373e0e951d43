"""Parts of scenes: overlapping chips, single crops, and coarser copies."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lookdown.scenes.detections import Detections, areas
from lookdown.scenes.scene import Raster, Scene, Window

_MIN_VISIBLE_SHARE = 0.5


def tile_windows(width: int, height: int, side_px: int, overlap_px: int | None = None) -> list[Window]:
    """Equal windows that cover an image, spread evenly and sharing at least `overlap_px`, or a fifth."""
    if overlap_px is None:
        overlap_px = side_px // 5
    step_px = side_px - overlap_px

    def starts(length: int) -> list[int]:
        spare = max(length - side_px, 0)
        count = math.ceil(spare / step_px) + 1
        return np.linspace(0, spare, count).round().astype(int).tolist()

    return [
        Window(x, y, min(side_px, width), min(side_px, height)) for y in starts(height) for x in starts(width)
    ]


@dataclass(frozen=True)
class CroppedRaster:
    """One window of another raster."""

    whole: Raster
    x: int
    y: int
    width: int
    height: int

    @property
    def grey(self) -> bool:
        return self.whole.grey

    def read(self, window: Window) -> np.ndarray:
        return self.whole.read(window._replace(x=window.x + self.x, y=window.y + self.y))

    def fingerprint(self) -> str:
        return f"{self.whole.fingerprint()}@{self.x},{self.y},{self.width},{self.height}"


def _within(boxes: Detections, window: Window) -> tuple[Detections, np.ndarray]:
    """The boxes clipped to the window, in its coordinates, and the share of each that is left."""
    if not len(boxes):
        return boxes, np.empty(0)
    inside = boxes.shifted(-window.x, -window.y).cropped(window.width, window.height)
    return inside, areas(inside.boxes) / areas(boxes.boxes).clip(min=1e-9)


def targets_in(scene: Scene, window: Window) -> Detections:
    """The truth of `crop`, at less cost."""
    if window == scene.window:
        return scene.truth
    truth, visible = _within(scene.truth, window)
    return truth[visible >= _MIN_VISIBLE_SHARE]


def crop(scene: Scene, window: Window) -> Scene:
    """One window of a scene. A target that the edge cuts to less than half becomes an ignored region."""
    if window == scene.window:
        return scene
    truth, visible = _within(scene.truth, window)
    ignored, ignored_visible = _within(scene.ignored, window)
    slivers = truth[(visible > 0) & (visible < _MIN_VISIBLE_SHARE)]
    return replace(
        scene,
        offset_px=(scene.offset_px[0] + window.x, scene.offset_px[1] + window.y),
        name=f"{scene.name} at {window.x},{window.y}",
        raster=CroppedRaster(scene.raster, *window),
        truth=truth[visible >= _MIN_VISIBLE_SHARE],
        ignored=Detections.join([ignored[ignored_visible > 0], slivers]),
    )


def chips(scene: Scene, side_px: int, overlap_px: int | None = None) -> list[Scene]:
    """Crops that cover a scene. Unless told otherwise, neighbours share at least an eighth of a side."""
    overlap_px = side_px // 8 if overlap_px is None else overlap_px
    return [crop(scene, window) for window in tile_windows(scene.width, scene.height, side_px, overlap_px)]


def window_around(scene: Scene, x: float, y: float, side_px: int) -> Window:
    """The window of that side whose centre is nearest to a point, inside the scene."""
    width, height = min(side_px, scene.width), min(side_px, scene.height)
    left = min(max(round(x - width / 2), 0), scene.width - width)
    top = min(max(round(y - height / 2), 0), scene.height - height)
    return Window(left, top, width, height)
