"""Scenes at another size or a coarser ground resolution, averaged in linear light."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from lookdown.errors import LookdownError
from lookdown.scenes.scene import Raster, Scene, Window
from lookdown.scenes.srgb import to_linear, to_srgb

SAME_RESOLUTION = 1.02
"""Two ground resolutions within this ratio count as equal."""


@dataclass(frozen=True)
class ResampledRaster:
    """Another raster at a new size."""

    whole: Raster
    width: int
    height: int

    @property
    def grey(self) -> bool:
        return self.whole.grey

    def read(self, window: Window) -> np.ndarray:
        step_x, step_y = self.whole.width / self.width, self.whole.height / self.height
        x0, x1 = window.x * step_x, min((window.x + window.width) * step_x, self.whole.width)
        y0, y1 = window.y * step_y, min((window.y + window.height) * step_y, self.whole.height)
        # With the filter's reach, so that a window has the same pixels as that part of the whole.
        margin = math.ceil(max(step_x, step_y))
        left, top = max(int(x0) - margin, 0), max(int(y0) - margin, 0)
        right = min(math.ceil(x1) + margin, self.whole.width)
        bottom = min(math.ceil(y1) + margin, self.whole.height)
        linear = to_linear(self.whole.read(Window(left, top, right - left, bottom - top)))
        box = x0 - left, y0 - top, x1 - left, y1 - top
        size = window.width, window.height
        planes = [Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR, box) for plane in linear]
        return to_srgb(np.stack([np.asarray(plane) for plane in planes]))

    def fingerprint(self) -> str:
        return f"{self.whole.fingerprint()}>{self.width}x{self.height}"


def resized(scene: Scene, scale: float) -> Scene:
    """The scene with `scale` times as many pixels each way, and its labels and ground resolution to match."""
    width, height = max(round(scene.width * scale), 1), max(round(scene.height * scale), 1)
    if (width, height) == (scene.width, scene.height):
        return scene
    across, down = width / scene.width, height / scene.height
    return replace(
        scene,
        raster=ResampledRaster(scene.raster, width, height),
        truth=scene.truth.scaled(across, down),
        ignored=scene.ignored.scaled(across, down),
        gsd_m=scene.gsd_m / across if scene.gsd_m else None,
    )


def coarsened(scene: Scene, gsd_m: float) -> Scene:
    """The scene at a coarser ground resolution."""
    if scene.gsd_m is None:
        raise LookdownError(f"{scene.name} has no ground resolution to coarsen from. Give the data's gsd_m.")
    if scene.gsd_m > gsd_m * SAME_RESOLUTION:
        raise LookdownError(
            f"{scene.name} is at {scene.gsd_m:g} m a pixel and cannot be made finer, to {gsd_m:g} m. "
            "Choose a coarser resolution."
        )
    return resized(scene, min(scene.gsd_m / gsd_m, 1))
