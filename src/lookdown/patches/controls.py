"""Untrained patches of the same size and place. An effect counts only beyond theirs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookdown.errors import LookdownError
from lookdown.patches.paints import PAINTS
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.physics.ambient import ambient_of
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import typical_light
from lookdown.runs.keys import key_of
from lookdown.scenes.chipping import crop, window_around
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Scene
from lookdown.scenes.srgb import to_srgb

GREY = PAINTS["grey"]
SOLIDS = PAINTS
TARP = (72, 82, 56)
"""Olive drab."""
BASELINES = ("tarp", "ground", "decoy")
_GROUND_SAMPLES = 24
_MATCHED_STOPS = 0.2


class GroundCover(Patch):
    """A cover that its owner has matched to the ground, so it differs from scene to scene."""

    @property
    def key(self) -> str:
        return key_of("ground", self.placement)

    def lit_like_the_ground(self, conditions: Conditions) -> Conditions:
        """Most of the range of light on a print is doubt about the scene's light, which a match cancels."""
        return conditions.but(light_stops=min(conditions.light_stops, _MATCHED_STOPS), tint_stops=0)

    def texture_in(self, scene: Scene, conditions: Conditions | None) -> Tensor:
        """The most ordinary piece of ground near the targets, less the light that the conditions will add."""
        side_px = max(*self.placement.typical_px([scene]), 2)
        piece = torch.from_numpy(_ordinary_ground(scene, side_px))
        if conditions is None or not conditions.reaches("light"):
            return piece
        gain, veil = typical_light(ambient_of(scene, conditions.response), conditions)
        light = conditions.response.light_of(piece, channels=0).numpy()
        reflectance = (light - veil[:, None, None]) / gain[:, None, None]
        return torch.tensor(to_srgb(reflectance.clip(0, 1)), dtype=torch.float32)


def _ordinary_ground(scene: Scene, side_px: int) -> np.ndarray:
    """[3, side, side]: of some pieces near the first target, the one that is nearest the median colour."""
    x, y = scene.truth.centres[0] if len(scene.truth) else (scene.width / 2, scene.height / 2)
    reach = 2 * max(side_px, *scene.truth.diagonals[:1], 1)
    area = crop(scene, window_around(scene, x, y, int(2 * reach + side_px)))
    middle = np.array([x, y]) - np.subtract(area.offset_px, scene.offset_px)
    places = middle + np.random.default_rng(0).uniform(-reach, reach, (_GROUND_SAMPLES, 2))
    windows = [window_around(area, x, y, side_px) for x, y in places]
    pixels = area.read()
    pieces = np.array([pixels[:, y : y + height, x : x + width] for x, y, width, height in windows])
    oddness = abs(pieces - np.median(pixels, (1, 2), keepdims=True)).mean((1, 2, 3))
    return pieces[oddness.argmin()]


def solid(colour: str, placement: Placement) -> Patch:
    """A patch of one of `PAINTS`."""
    return Patch(np.array([[SOLIDS[colour]]], np.uint8), placement, {"control": colour})


def control(name: str, placement: Placement, scenes: Sequence[Scene], seed: int, scale: float = 1.0) -> Patch:
    """`random`, one of `BASELINES`, or a solid colour by name."""
    recipe = {"control": name}
    if name in SOLIDS:
        return solid(name, placement)
    if name == "tarp":
        return Patch(np.array([[TARP]], np.uint8), placement, recipe)
    if name == "ground":
        return GroundCover(np.array([[TARP]], np.uint8), placement, recipe)
    if name == "decoy":
        return Patch(_target_picture(scenes), placement, recipe)
    if name != "random":
        raise LookdownError(
            f"There is no control {name}. Give random, {', '.join(BASELINES)} or a colour such as grey."
        )
    # At the size at which it is drawn: finer noise would average to grey.
    width, height = placement.texture_px(scenes, scale)
    return Patch(noise(height, width, seed), placement, recipe)


def _target_picture(scenes: Sequence[Scene]) -> np.ndarray:
    """The target of median size, on its own ground."""
    targets = [(scene, row) for scene in scenes for row in range(len(scene.truth))]
    if not targets:
        raise LookdownError("A decoy is a picture of a target, and these scenes hold none.")
    by_size = np.argsort(np.concatenate([scene.truth.diagonals for scene in scenes]), kind="stable")
    scene, row = targets[by_size[len(targets) // 2]]
    x, y = scene.truth.centres[row]
    window = window_around(scene, x, y, round(1.1 * float(scene.truth.sizes[row].max())) + 1)
    return to_8_bit(scene.read(window))


def noise(height: int, width: int, seed: int) -> np.ndarray:
    """Random 8-bit pixels. An attack with the same seed starts from them."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
