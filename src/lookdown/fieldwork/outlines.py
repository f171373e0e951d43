"""An outline is four corners [4, 2] in a frame's pixels, clockwise from the thing's own top left."""

import numpy as np
from numpy.typing import ArrayLike

from lookdown.patches.placement import Poses

UNIT_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
"""The outline of a square of side 1 around the origin."""


def of_box(xyxy: ArrayLike) -> np.ndarray:
    """The outline of an upright box."""
    x0, y0, x1, y1 = np.asarray(xyxy, float)
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


def bounds(outline: np.ndarray) -> np.ndarray:
    """The upright box around its corners, as x0, y0, x1, y1."""
    return np.concatenate([outline.min(0), outline.max(0)])


def axes(outline: np.ndarray) -> np.ndarray:
    """[2, 2]: the mean of its top and bottom edges, and the mean of its sides, as vectors."""
    return UNIT_SQUARE.T @ outline


def area(outline: np.ndarray) -> float:
    """In square pixels."""
    return abs(float(np.linalg.det(axes(outline))))


def sides(outline: np.ndarray) -> np.ndarray:
    """[2]: its own width and height, in pixels."""
    return np.linalg.norm(axes(outline), axis=1)


def turned_box(outline: np.ndarray) -> np.ndarray:
    """The upright box of a thing whose earlier upright box has turned into `outline`.

    Taken round the inscribed ellipse, since a box round the corners would swell with every turn.
    """
    half_size = np.linalg.norm(axes(outline), axis=0) / 2
    return np.concatenate([outline.mean(0) - half_size, outline.mean(0) + half_size])


def inside(outline: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[N]: which of the points [N, 2] lie within it, and so on the right of every edge."""
    edges = np.roll(outline, -1, 0) - outline
    offsets = points[:, None] - outline
    return (edges[:, 0] * offsets[..., 1] >= edges[:, 1] * offsets[..., 0]).all(1)


def pose(outline: np.ndarray) -> Poses:
    """The nearest rectangle."""
    across, down = axes(outline)
    heading = np.arctan2(across[1] - down[0], across[0] + down[1])
    return Poses(outline.mean(0)[None], sides(outline)[None], np.array([heading]))


def covering_pose(outline: np.ndarray, margin_px: float) -> Poses:
    """A rectangle that hides all of it, even when it is seen at a slant."""
    nearest = pose(outline)
    cos, sin = np.cos(nearest.angles[0]), np.sin(nearest.angles[0])
    in_rectangle = (outline - nearest.centres) @ np.array([[cos, -sin], [sin, cos]])
    return nearest._replace(sizes=2 * (abs(in_rectangle).max(0)[None] + margin_px))
