"""One seeded property: its ground, plants, buildings and vehicles under one sun."""

import math
from dataclasses import replace

import numpy as np

from lookdown.scenes.desert.brush import Brush
from lookdown.scenes.desert.ground import Ground
from lookdown.scenes.desert.layout import SIDE_M, lay_out
from lookdown.scenes.desert.light import Sun
from lookdown.scenes.desert.solids import Pose
from lookdown.scenes.desert.vehicles import CLASSES, Vehicle
from lookdown.scenes.desert.view import View
from lookdown.scenes.detections import Detections, areas
from lookdown.scenes.srgb import to_srgb

# Resampling costs the cube of a tile's side, and a tile's arrays should stay in cache.
_TILE_PX = 256


class Site:
    """x runs right and y down, in metres. Vehicles and buildings lie between 0 and `side_m` in both.

    A view is given by its top left corner, its size in pixels and its ground resolution.
    """

    side_m = SIDE_M

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.seed = seed
        self.sun = Sun.random(rng)
        self._ground = Ground.random(Pose(SIDE_M / 2, SIDE_M / 2, rng.uniform(0, math.tau)), rng)
        # Lowest first, so that tall things shade short ones.
        self.solids = sorted(lay_out(self._ground, rng), key=lambda solid: solid.height_m)
        self.vehicles = [solid for solid in self.solids if isinstance(solid, Vehicle)]
        self._brush = Brush(self._ground, self.solids, rng)

    def render(self, x_m: float, y_m: float, width_px: int, height_px: int, gsd_m: float) -> np.ndarray:
        """float32 sRGB [3, height, width], 0 to 1."""
        return to_srgb(self.render_linear(x_m, y_m, width_px, height_px, gsd_m))

    def render_linear(
        self, x_m: float, y_m: float, width_px: int, height_px: int, gsd_m: float
    ) -> np.ndarray:
        """The same picture in linear RGB, for a camera to blur and average."""
        picture = np.empty((3, height_px, width_px), np.float32)
        for tile in View(float(x_m), float(y_m), width_px, height_px, float(gsd_m)).tiles(_TILE_PX):
            pixels = tile.of(picture)
            pixels[:] = self._ground.render(tile.view, self.sun)
            self._brush.draw(pixels, tile.view, self.sun)
            for solid in self.solids:
                solid.draw(pixels, tile.view, self.sun)
        return picture.clip(0, 1, out=picture)

    def boxes(self, x_m: float, y_m: float, width_px: int, height_px: int, gsd_m: float) -> Detections:
        """Upright and oriented pixel boxes of the vehicles in a view, unclipped. Labels index `CLASSES`."""
        boxes_m = np.array([vehicle.box_m for vehicle in self.vehicles]) - [x_m, y_m, x_m, y_m]
        oriented_m = np.array([vehicle.oriented_box_m for vehicle in self.vehicles]) - [x_m, y_m, 0, 0, 0]
        oriented = (oriented_m / [gsd_m, gsd_m, gsd_m, gsd_m, 1]).astype(np.float32)
        labels = [CLASSES.index(vehicle.class_name) for vehicle in self.vehicles]
        # A vehicle's corners are round, so its upright box is tighter than the one around its oriented box.
        every = replace(Detections.of(boxes_m / gsd_m, labels), oriented=oriented)
        return every[areas(every.clipped(width_px, height_px).boxes) > 0]
