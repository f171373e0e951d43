"""Padding what an attack draws, so that its tensors have the same shapes at nearly every step."""

import math
from dataclasses import replace

import numpy as np
import torch

from lookdown.formation.parameters import Parameters
from lookdown.patches.copies import Group
from lookdown.physics.tensors import map_columns

_HEADROOM = 1.25
_FEWEST_ROWS = 4
_STAMP_STEP_PX = 4
_OUTSIDE_PX = -1e5


class FixedShapes:
    """The largest shapes that one attack has needed so far, rounded up so that they soon stop growing."""

    def __init__(self) -> None:
        self._rows = 0
        self._empty: dict[int, dict[tuple[int, int], Group]] = {}
        """For each number of pictures and each kind of stamp, a group of as many empty slots as are used."""

    def rows_for(self, boxes: int) -> int:
        """The rows of a table that must hold this many boxes for an image."""
        if boxes > self._rows:
            self._rows = _with_headroom(boxes)
        return self._rows

    def padded(self, drawn: Parameters) -> Parameters:
        """The same pictures as `drawn`, which is trimmed, with empty slots and larger stamps."""
        empty = self._empty.setdefault(drawn.count, {})
        filled = {(group.stamp.size_class_px, group.stamp.cells_a_pixel): group for group in drawn.groups}
        for kind, group in filled.items():
            empty[kind] = _with_room_for(group, empty.get(kind))
        groups: list[Group] = []
        for kind, spare in sorted(empty.items()):
            own = replace(drawn, groups=(filled[kind],) if kind in filled else ())
            groups += own.padded(len(spare.copies.image), like=replace(drawn, groups=(spare,))).groups
        return replace(drawn, groups=tuple(groups), exact_window=None)


def _with_room_for(group: Group, known: Group | None) -> Group:
    """Empty slots that hold both the group and all that `known` holds."""
    stamp = group.stamp._replace(width=_rounded(group.stamp.width), height=_rounded(group.stamp.height))
    slots = len(known.copies.image) if known else 0
    if known:
        stamp = map_columns(max, stamp, known.stamp)
    if len(group.copies.image) > slots:
        slots = _with_headroom(len(group.copies.image))
    elif known and stamp == known.stamp:
        return known
    copies = group.copies.only(np.zeros(slots, int))
    # Outside the picture, an empty stamp shares no pixel with a real one, whose sharpening it would cut.
    return Group(stamp, copies._replace(centres=torch.full_like(copies.centres, _OUTSIDE_PX)))


def _with_headroom(count: int) -> int:
    return max(2 ** math.ceil(math.log2(_HEADROOM * count)), _FEWEST_ROWS)


def _rounded(side_px: int) -> int:
    return math.ceil(side_px / _STAMP_STEP_PX) * _STAMP_STEP_PX
