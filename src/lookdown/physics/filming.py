"""A scene as a camera at some range would frame it: coarser, and never finer."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from lookdown.errors import LookdownError
from lookdown.physics.conditions import Conditions
from lookdown.scenes.footprints import Footprints, footprints_of
from lookdown.scenes.imagery.cache import DECODED
from lookdown.scenes.resampling import SAME_RESOLUTION
from lookdown.scenes.scene import Raster, Scene, Window
from lookdown.scenes.srgb import to_linear, to_srgb

_MIN_SIDE_PX = 16
_PIXEL_VARIANCE = 1 / 12
_originals: WeakKeyDictionary[Scene, tuple[Scene, float]] = WeakKeyDictionary()
"""For each coarser scene, the one that it was made from and how many times coarser it is."""


class TooFine(LookdownError):
    """The camera would resolve more than the imagery holds."""


@dataclass(frozen=True)
class FilmedRaster:
    """A raster as a camera that is further away would record it."""

    whole: Raster
    step: float
    """The imagery's pixels across one of ours."""
    blur_px: float
    width: int
    height: int
    """Beyond the imagery, the frame is filled with its mean colour."""

    @property
    def grey(self) -> bool:
        return self.whole.grey

    def read(self, window: Window) -> np.ndarray:
        return DECODED.get((self.fingerprint(), window), lambda: self._drawn(window), keep=True).copy()

    def _drawn(self, window: Window) -> np.ndarray:
        columns, across = self._taps(window.x, window.width, self.whole.width)
        rows, down = self._taps(window.y, window.height, self.whole.height)
        if not len(columns) or not len(rows):
            return np.full((3, window.height, window.width), 0.5, np.float32)
        left, top = int(columns.min()), int(rows.min())
        under = Window(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
        seen = to_linear(self.whole.read(under))
        seen = _resampled_rows(seen, rows - top, down)
        seen = _resampled_rows(seen.swapaxes(1, 2), columns - left, across).swapaxes(1, 2)
        frame = np.empty((3, window.height, window.width), np.float32)
        frame[:] = seen.mean((1, 2), keepdims=True)
        frame[:, : len(rows), : len(columns)] = seen
        return to_srgb(frame).clip(0, 1)

    def _taps(self, start: int, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Along one axis, the imagery's pixels under each of ours, and their weights."""
        # The imagery has been through a camera, so only the rest of this one's blur is added.
        variance = (self.blur_px**2 + _PIXEL_VARIANCE) * (self.step**2 - 1)
        # Any narrower, and the weights would snap to the nearest pixel instead of interpolating.
        sigma = max(math.sqrt(variance), 0.4)
        centres = (np.arange(start, min(start + count, round(length / self.step))) + 0.5) * self.step - 0.5
        reach = math.ceil(2.5 * sigma)
        taps = np.floor(centres).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
        weights = np.exp(-0.5 * ((taps - centres[:, None]) / sigma) ** 2).astype(np.float32)
        return taps.clip(0, length - 1), weights / weights.sum(1, keepdims=True)

    def fingerprint(self) -> str:
        return f"{self.whole.fingerprint()}>{self.step:.6g},{self.blur_px},{self.width}x{self.height}"


def _resampled_rows(pixels: np.ndarray, taps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each new row is the sum of the rows `taps` [rows, T] of `pixels` [3, h, w], times their `weights`."""
    pixels = np.ascontiguousarray(pixels)
    resampled = np.zeros((3, len(taps), pixels.shape[2]), pixels.dtype)
    for tap, weight in zip(taps.T, weights.T, strict=True):
        resampled += pixels[:, tap] * weight[:, None]
    return resampled


def filmed(scene: Scene, conditions: Conditions, frame_px: int = 0) -> Scene:
    """The scene at the conditions' range.

    The frame keeps its size up to `frame_px`, because a detector that resizes would undo its shrinking.
    """
    step = conditions.coarsening(scene.gsd_m, scene.name)
    if step * SAME_RESOLUTION < 1:
        raise TooFine(_too_fine(scene, conditions))
    if step <= SAME_RESOLUTION:
        return scene
    sides = [round(side / step) for side in (scene.width, scene.height)]
    if min(sides) < _MIN_SIDE_PX:
        raise LookdownError(
            f"At {conditions.range}, all of {scene.name} is {sides[0]}x{sides[1]} px, too little to detect "
            "anything in. Give a lower altitude."
        )
    width = max(sides[0], min(scene.width, frame_px))
    height = max(sides[1], min(scene.height, frame_px))
    coarser = replace(
        scene,
        raster=FilmedRaster(scene.raster, step, conditions.camera.blur_px, width, height),
        truth=scene.truth.scaled(1 / step, 1 / step),
        ignored=scene.ignored.scaled(1 / step, 1 / step),
        gsd_m=scene.gsd_m and scene.gsd_m * step,
    )
    _originals[coarser] = scene, step
    return coarser


def footprints_as_filmed(scene: Scene) -> Footprints:
    """A scene's footprints, from the finest pixels there are: a print lies as well from any altitude."""
    if scene not in _originals:
        return footprints_of(scene)
    original, step = _originals[scene]
    return footprints_of(original).scaled(1 / step, 1 / step)


def _too_fine(scene: Scene, conditions: Conditions) -> str:
    if scene.gsd_m is None:
        return f"{scene.name} cannot be made finer, to {conditions.range}. Give 1x or more."
    lowest_m = math.ceil(round(conditions.camera.altitude_m(scene.gsd_m), 3))
    return (
        f"At {conditions.range} the {conditions.camera.name} camera resolves "
        f"{conditions.gsd_m(scene.gsd_m):.3g} m a pixel, but {scene.name} has only {scene.gsd_m:g}, and "
        f"imagery cannot be made finer. Give an altitude of {lowest_m}m or more, or finer imagery."
    )
