"""Finding a print's four edges near a guess, when its picture is not known."""

from functools import cache

import numpy as np

from lookdown.fieldwork import outlines
from lookdown.fieldwork.locating.tracking import affine, moved, sampled

_FINE = 4
"""Samples across an edge for each step along it. A step is a pixel, or more for a large print."""
_MIN_STEPS, _MOST_STEPS = 8, 48
_REACH, _MARGIN = 5, 16
"""In samples: how far an edge's ends may move, and how much is looked at on either side."""
_PULL = 0.2
"""The share of its contrast that an edge loses when both its ends move by `_REACH`."""
_BEYOND, _BEYOND_SHARE = 6, 0.25
_SLACK = 1
"""How far a side may then move alone, which lets the shape follow a slanting view."""
_INWARDS = np.array([[0, 1], [-1, 0], [0, -1], [1, 0]])


def on_edges(pixels: np.ndarray, guess: np.ndarray, reach: int = _REACH) -> tuple[np.ndarray, float]:
    """The outline moved onto the clearest edges nearby, and how clear they are."""
    steps = outlines.pose(guess).sizes[0].round().clip(_MIN_STEPS, _MOST_STEPS).astype(int)
    in_view = outlines.of_box((0, 0, *(steps * _FINE))) + _MARGIN
    to_frame = affine(in_view, guess)
    view = sampled(pixels, to_frame, in_view[2] + _MARGIN)
    # Top, right, bottom and left, each turned to be the top.
    tables = np.array([_contrasts(np.rot90(view, turn), reach) for turn in range(4)])
    # All four move together first. Alone, a side would settle on the sill of the window beside it.
    starts, ends = together = _rigid_moves(reach) + reach
    contrast = tables[np.arange(4)[:, None], starts, ends].sum(0)
    best = contrast.argmax()
    places = np.indices(tables.shape[1:]).reshape(2, 1, -1)
    near = (abs(places - together[..., best, None]) <= _SLACK).all(0)
    chosen = np.where(near, tables.reshape(4, -1), -np.inf).argmax(1)
    first, last = (places[:, 0, chosen, None] - reach) * _INWARDS
    return moved(to_frame, in_view + first + np.roll(last, 1, 0)), float(contrast[best])


@cache
def _rigid_moves(reach: int) -> np.ndarray:
    """[2, 4, N]: how far each end of each side goes inwards, for every shift, zoom and turn within reach."""
    x, y, shrink, turn = np.indices([2 * reach + 1] * 4).reshape(4, -1) - reach
    shifts = _INWARDS @ [x, y] + shrink
    moves = np.array([shifts - turn, shifts + turn])
    return moves[..., abs(moves).max((0, 1)) <= reach]


def _contrasts(view: np.ndarray, reach: int) -> np.ndarray:
    """Across the top edge, for each way of moving its two ends down by -`reach` to `reach`."""
    columns = np.arange(_MARGIN + _FINE, view.shape[1] - _MARGIN - _FINE + 1, _FINE)
    strip = view[: 2 * _MARGIN, columns]
    # The root favours an edge that runs the whole way over one bright spot.
    change = np.linalg.norm(strip[_FINE + 1 :] - strip[: -_FINE - 1], axis=2) ** 0.5
    along = (columns - _MARGIN) / (view.shape[1] - 2 * _MARGIN)
    moves = np.mgrid[-reach : reach + 1, -reach : reach + 1].transpose(1, 2, 0)
    rows = (moves @ [1 - along, along]).round().astype(int) + _MARGIN - _FINE // 2 - 1
    across, beyond = (change[rows - shift, np.arange(len(columns))].mean(2) for shift in (0, _BEYOND))
    # A line within the print has more of the print beyond it.
    return (across - _BEYOND_SHARE * beyond) * (1 - _PULL * (moves**2).mean(2) / _REACH**2)
