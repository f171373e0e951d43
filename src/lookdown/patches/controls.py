"""Untrained patches of the same size and place. An effect counts only beyond theirs."""

from collections.abc import Sequence

import numpy as np

from lookdown.errors import LookdownError
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.scenes.scene import Scene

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


def solid(colour: str, placement: Placement) -> Patch:
    return Patch(np.array([[SOLIDS[colour]]], np.uint8), placement, {"control": colour})


def control(name: str, placement: Placement, scenes: Sequence[Scene], seed: int, scale: float = 1.0) -> Patch:
    """`random`, or a solid colour by name."""
    if name in SOLIDS:
        return solid(name, placement)
    if name != "random":
        raise LookdownError(f"There is no control {name}. Choose from: random, {', '.join(SOLIDS)}.")
    # At the size at which it is drawn: finer noise would average to grey.
    width, height = placement.typical_px(scenes, scale)
    return Patch(noise(height, width, seed), placement, {"control": name})


def noise(height: int, width: int, seed: int) -> np.ndarray:
    """An attack with the same seed starts from these pixels."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
