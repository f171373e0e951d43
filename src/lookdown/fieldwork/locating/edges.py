"""Finding a print's four edges near a guess, when its picture is not known.

The print is cut out square on, finely sampled. Each side is then tried at every position of its two ends.
Distances are in those samples, and the sides come in the order top, right, bottom, left.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from lookdown.fieldwork import outlines
from lookdown.fieldwork.locating.alignment import map_between, mapped, sample

_SAMPLES_A_STEP = 4
"""Samples across an edge for each step along it. A step is a pixel, or more for a large print."""
_FEWEST_STEPS = 8
_MOST_STEPS = 48
_MOST_MOVE = 5
"""How far an edge's ends may move."""
_MARGIN = 16
"""How much is looked at on either side of an edge."""
_MOVE_PENALTY = 0.2
"""The share of its contrast that an edge loses when both its ends move by `_MOST_MOVE`."""
_OUTSIDE = 6
_OUTSIDE_PENALTY = 0.25
"""An edge loses this share of the contrast that is found `_OUTSIDE` samples further out."""
_SLACK = 1
"""How far a side may move alone after all four have moved, which lets the shape follow a slanting view."""
_INWARDS = np.array([[0, 1], [-1, 0], [0, -1], [1, 0]])


class EdgeFit(NamedTuple):
    """An outline that lies on edges."""

    outline: np.ndarray
    contrast: float
    """How clear the four edges are together."""


def fit_to_edges(pixels: np.ndarray, guess: np.ndarray, most_move: int = _MOST_MOVE) -> EdgeFit:
    """The outline `guess`, moved onto the clearest edges nearby."""
    steps = outlines.sides(guess).round().clip(_FEWEST_STEPS, _MOST_STEPS).astype(int)
    in_view = outlines.of_box((0, 0, *(steps * _SAMPLES_A_STEP))) + _MARGIN
    to_frame = map_between(in_view, guess)
    view = sample(pixels, to_frame, in_view[2] + _MARGIN)
    # [side, move of its start, move of its end]. Each side is turned to be the top.
    contrasts = np.array([_top_edge_contrasts(np.rot90(view, side), most_move) for side in range(4)])

    # All four move together first. Alone, a side would settle on the sill of the window beside it.
    rigid = _rigid_moves(most_move) + most_move
    totals = contrasts[np.arange(4)[:, None], rigid[0], rigid[1]].sum(0)
    best = totals.argmax()

    moves = np.zeros((4, 2), int)
    for side, table in enumerate(contrasts):
        together = rigid[:, side, best]
        low = (together - _SLACK).clip(min=0)
        high = together + _SLACK + 1
        near = table[low[0] : high[0], low[1] : high[1]]
        moves[side] = low + np.unravel_index(near.argmax(), near.shape) - most_move
    # A corner is the start of its own side and the end of the side before.
    corner_shifts = moves[:, :1] * _INWARDS + np.roll(moves[:, 1:] * _INWARDS, 1, axis=0)
    return EdgeFit(mapped(to_frame, in_view + corner_shifts), float(totals[best]))


@cache
def _rigid_moves(most_move: int) -> np.ndarray:
    """[2, 4, N]: how far each end of each side goes inwards, in each allowed shift, zoom and turn."""
    x, y, shrink, turn = np.indices([2 * most_move + 1] * 4).reshape(4, -1) - most_move
    shifts = _INWARDS @ [x, y] + shrink
    moves = np.array([shifts - turn, shifts + turn])
    return moves[..., abs(moves).max((0, 1)) <= most_move]


def _top_edge_contrasts(view: np.ndarray, most_move: int) -> np.ndarray:
    """The contrast across the top edge, for each move of its start (rows) and of its end (columns)."""
    step = _SAMPLES_A_STEP
    columns = np.arange(_MARGIN + step, view.shape[1] - _MARGIN - step + 1, step)
    strip = view[: 2 * _MARGIN, columns]
    # The root favours an edge that runs the whole way over one bright spot.
    change = np.linalg.norm(strip[step + 1 :] - strip[: -step - 1], axis=2) ** 0.5
    share_along = (columns - _MARGIN) / (view.shape[1] - 2 * _MARGIN)
    moves = np.mgrid[-most_move : most_move + 1, -most_move : most_move + 1].transpose(1, 2, 0)
    rows = (moves @ [1 - share_along, share_along]).round().astype(int) + _MARGIN - step // 2 - 1
    every_column = np.arange(len(columns))
    on_edge = change[rows, every_column].mean(2)
    # A line within the print has more of the print outside it.
    outside = change[rows - _OUTSIDE, every_column].mean(2)
    penalty = _MOVE_PENALTY * (moves**2).mean(2) / _MOST_MOVE**2
    return (on_edge - _OUTSIDE_PENALTY * outside) * (1 - penalty)
