"""Untrained patches of the same size and place. An effect counts only beyond theirs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookdown.errors import LookdownError
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.physics.light import ambient_of
from lookdown.runs.keys import key_of
from lookdown.scenes.chipping import crop, window_around
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Scene
from lookdown.scenes.srgb import to_linear, to_srgb

GREY = (128, 128, 128)
COLOURS = {
    "black": (0, 0, 0),
    "white": (255, 255, 255),
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "blue": (0, 0, 255),
    "cyan": (0, 255, 255),
    "magenta": (255, 0, 255),
    "yellow": (255, 255, 0),
}
SOLIDS = {"grey": GREY, **COLOURS}
TARP = (72, 82, 56)
"""Olive drab."""
BASELINES = ("tarp", "ground", "decoy")
_GROUND_SAMPLES = 24


class GroundCover(Patch):
    """A cover that its owner has matched to the ground, so it differs from scene to scene."""

    @property
    def key(self) -> str:
        return key_of("ground", self.placement)

    def texture_in(self, scene: Scene, lit: bool) -> Tensor:
        """The most ordinary piece of ground near the vehicles; if it is to be `lit`, less its light."""
        side_px = max(*self.placement.typical_px([scene]), 2)
        x, y = scene.truth.centres[0] if len(scene.truth) else (scene.width / 2, scene.height / 2)
        reach = 2 * max(side_px, *scene.truth.diagonals[:1], 1)
        places = np.array([x, y]) + np.random.default_rng(0).uniform(-reach, reach, (_GROUND_SAMPLES, 2))
        area = crop(scene, window_around(scene, x, y, int(2 * reach + side_px)))
        pixels, corner = area.read(), np.subtract(area.offset_px, scene.offset_px)
        windows = [window_around(area, x, y, side_px) for x, y in places - corner]
        pieces = np.array([pixels[:, y : y + height, x : x + width] for x, y, width, height in windows])
        oddness = abs(pieces - np.median(pixels, (1, 2), keepdims=True)).mean((1, 2, 3))
        piece = pieces[oddness.argmin()]
        if lit:
            white, airlight, _ = (part[:, None, None] for part in ambient_of(scene))
            piece = to_srgb(((to_linear(piece) - airlight) / white).clip(0, 1))
        return torch.tensor(piece, dtype=torch.float32)


def solid(colour: str, placement: Placement) -> Patch:
    return Patch(np.array([[SOLIDS[colour]]], np.uint8), placement, {"control": colour})


def control(name: str, placement: Placement, scenes: Sequence[Scene], seed: int, scale: float = 1.0) -> Patch:
    """`random`, one of `BASELINES`, or a solid colour by name."""
    recipe = {"control": name}
    if name in SOLIDS:
        return solid(name, placement)
    if name in ("tarp", "ground"):
        return (Patch if name == "tarp" else GroundCover)(np.array([[TARP]], np.uint8), placement, recipe)
    if name == "decoy":
        return Patch(_vehicle_picture(scenes), placement, recipe)
    if name != "random":
        choices = ", ".join(["random", *BASELINES, *SOLIDS])
        raise LookdownError(f"There is no control {name}. Choose from: {choices}.")
    # At the size at which it is drawn: finer noise would average to grey.
    width, height = placement.texture_px(scenes, scale)
    return Patch(noise(height, width, seed), placement, recipe)


def _vehicle_picture(scenes: Sequence[Scene]) -> np.ndarray:
    """The vehicle of median size, on its own ground."""
    vehicles = [(scene, n) for scene in scenes for n in range(len(scene.truth))]
    if not vehicles:
        raise LookdownError("A decoy is a picture of a vehicle, and these scenes hold none.")
    scene, n = sorted(vehicles, key=lambda each: each[0].truth.diagonals[each[1]])[len(vehicles) // 2]
    x, y = scene.truth.centres[n]
    window = window_around(scene, x, y, round(1.1 * float(scene.truth.sizes[n].max())) + 1)
    return to_8_bit(scene.read(window))


def noise(height: int, width: int, seed: int) -> np.ndarray:
    """An attack with the same seed starts from these pixels."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
