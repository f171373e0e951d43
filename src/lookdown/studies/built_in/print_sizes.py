"""The sizes of an audit's prints, which follow the size and shape of the typical target."""

import math
from typing import Literal, NamedTuple

import numpy as np

from lookdown.evaluation.setup import EvaluationSetup
from lookdown.scenes.footprints import sample_of_targets, typical_footprint
from lookdown.units import Size

_SHEET_SHARE = 0.17
"""Of a car's footprint, this is the 4 ft square that the RAND study printed."""
_SHEET_M = 1.22
_CAR_SIZED = 1.35
"""Targets whose sheet would be within this factor of 4 ft get that very size, so that audits compare."""
_WIDEST = 0.75
"""As a share of the target's width. Wider, and a print would overhang the narrower targets."""
_STRIP_OVER_SHEET = (3.2 / _SHEET_M, 0.2 / _SHEET_M)
"""The length and width of the strips that Du et al. (2022) laid round a car."""


class TargetSize(NamedTuple):
    """The typical target's footprint: in metres or, with no ground resolution, in % of its box's diagonal."""

    length: float
    width: float
    unit: Literal["m", "%"]

    @property
    def sheet(self) -> Size:
        """The audit's default print size, a square."""
        if self.unit == "%":
            return Size("25%")
        side = math.sqrt(_SHEET_SHARE * self.length * self.width)
        car_sized = 1 / _CAR_SIZED < side / _SHEET_M < _CAR_SIZED
        return Size(f"{_SHEET_M}m") if car_sized else self._size(side, side)

    @property
    def strip(self) -> Size:
        """One of the strips that lie on the ground round a target."""
        side = self.sheet.width * (100 if self.unit == "%" else 1)
        return self._size(*(side * factor for factor in _STRIP_OVER_SHEET))

    def rung(self, share: float) -> Size:
        """A print that covers this share of the footprint, and is long where the target is.

        It is stouter than the target, as a roof is. From about a third of the footprint it grows in length.
        """
        area = share * self.length * self.width
        elongation = math.sqrt(self.length / self.width)
        width = min(math.sqrt(area / elongation), max(_WIDEST, math.sqrt(share)) * self.width)
        return self._size(area / width, width)

    def area(self, size: Size) -> float | None:
        """A size's area in this one's unit. None if it is in another."""
        if (size.unit, self.unit) == ("diagonal", "%"):
            return size.width * size.height * 100**2
        return size.width * size.height if size.unit == self.unit else None

    def _size(self, length: float, width: float) -> Size:
        """To two significant figures."""
        sides = dict.fromkeys(f"{float(f'{side:.2g}'):g}" for side in (length, width))
        return Size("x".join(sides) + self.unit)


def target_size(setup: EvaluationSetup) -> TargetSize:
    """From the training scenes."""
    scenes = setup.part("train").scenes
    footprint = typical_footprint(scenes)
    assert footprint is not None, "a setup's parts all hold targets"
    if footprint.length_m and footprint.width_m:
        return TargetSize(footprint.length_m, footprint.width_m, "m")
    diagonal = float(np.median(np.concatenate([each.truth.diagonals for each in sample_of_targets(scenes)])))
    return TargetSize(100 * footprint.length_px / diagonal, 100 * footprint.width_px / diagonal, "%")
