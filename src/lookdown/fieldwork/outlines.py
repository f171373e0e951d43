"""An outline is four corners [4, 2] in a frame's pixels, clockwise from the thing's own top left."""

from collections.abc import Sequence

import numpy as np

from lookdown.patches.placement import Poses

UNIT_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def of_box(xyxy: Sequence[float]) -> np.ndarray:
    x0, y0, x1, y1 = xyxy
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float)


def bounds(outline: np.ndarray) -> np.ndarray:
    return np.concatenate([outline.min(0), outline.max(0)])


def axes(outline: np.ndarray) -> np.ndarray:
    """[2, 2]: the mean of its top and bottom edges, and of its sides."""
    return UNIT_SQUARE.T @ outline


def area(outline: np.ndarray) -> float:
    return abs(float(np.linalg.det(axes(outline))))


def turned_box(outline: np.ndarray) -> np.ndarray:
    """The upright box of a thing whose earlier upright box has turned into `outline`.

    Taken round the inscribed ellipse, since a box round the corners would swell with every turn.
    """
    reach = np.linalg.norm(axes(outline), axis=0) / 2
    return np.concatenate([outline.mean(0) - reach, outline.mean(0) + reach])


def inside(outline: np.ndarray, points: np.ndarray) -> np.ndarray:
    edges, offsets = np.roll(outline, -1, 0) - outline, points[:, None] - outline
    return (edges[:, 0] * offsets[..., 1] >= edges[:, 1] * offsets[..., 0]).all(1)


def pose(outline: np.ndarray) -> Poses:
    """The nearest rectangle."""
    across, down = axes(outline)
    heading = np.arctan2(across[1] - down[0], across[0] + down[1])
    return Poses(outline.mean(0)[None], np.linalg.norm([[across, down]], axis=2), np.array([heading]))


def covering_pose(outline: np.ndarray, margin_px: float) -> Poses:
    """A rectangle that hides all of it, even when it is seen at a slant."""
    nearest = pose(outline)
    cos, sin = np.cos(nearest.angles[0]), np.sin(nearest.angles[0])
    along = (outline - nearest.centres) @ np.array([[cos, -sin], [sin, cos]])
    return nearest._replace(sizes=2 * (abs(along).max(0)[None] + margin_px))
