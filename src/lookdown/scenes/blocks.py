"""Large images cut into blocks, which stand in for source scenes where there are too few of those."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lookdown.scenes.chipping import crop
from lookdown.scenes.scene import Scene, Window

_MIN_BLOCK_PX = 256
_BLOCKS_ACROSS = 8


def cut_into_blocks(
    scenes: list[Scene], left_out_centres: dict[str, np.ndarray]
) -> tuple[list[Scene], set[str]]:
    """The blocks, each its own source, and the sources that hold a target of any class."""
    blocks = []
    occupied = set()
    for scene in scenes:
        centres = np.rint(np.vstack([scene.truth.centres, *left_out_centres.get(scene.name, [])]))
        for window in _grid(scene):
            source = f"{scene.source} at {window.x},{window.y}"
            blocks.append(replace(crop(scene, window), source=source))
            in_window = centres - (window.x, window.y)
            if ((in_window >= 0) & (in_window < (window.width, window.height))).all(axis=1).any():
                occupied.add(source)
    return blocks, occupied


def _grid(scene: Scene) -> list[Window]:
    side_px = max(_MIN_BLOCK_PX, math.sqrt(scene.width * scene.height) / _BLOCKS_ACROSS)

    def edges(length: int) -> list[int]:
        count = max(int(length / side_px), 1)
        return np.linspace(0, length, count + 1).astype(int).tolist()

    return [
        Window(left, top, right - left, bottom - top)
        for top, bottom in pairwise(edges(scene.height))
        for left, right in pairwise(edges(scene.width))
    ]
