"""95% intervals for footage. Neighbouring frames are alike, so stretches of time are resampled whole."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookdown.metrics.intervals import Resampling
from lookdown.results.field import SHORTEST_BLOCK_S, FootageEstimate

_CORRELATION_TIMES_A_BLOCK = 3
_MOST_BLOCKS = 200


class Moment(NamedTuple):
    """One second of footage."""

    clock: str
    """A file's name. Photos that have a time share their camera's clock, whose name is empty."""
    second: int


@dataclass
class Sum:
    """The total of a figure over the frames of one moment."""

    total: float = 0
    frames: float = 0


def mean_of(sums: Mapping[Moment, Sum], seed: int) -> FootageEstimate:
    """The figure's mean over all the frames, with its interval."""
    moments = sorted(sums)
    totals = np.array([sums[moment].total for moment in moments])
    counts = np.array([sums[moment].frames for moment in moments])
    correlated_s = math.ceil(_CORRELATION_TIMES_A_BLOCK * (_autocorrelation_time(totals / counts) - 1))
    block_s = max(SHORTEST_BLOCK_S, correlated_s, len(moments) // _MOST_BLOCKS)
    starts = _block_starts(moments, block_s)
    resampling = Resampling([str(tuple(start)) for start in starts], np.random.default_rng(seed))
    blocks = resampling.source_count
    mean = resampling.ratio(totals, counts)
    # Every resample of "none in any frame" says none. It is the number of blocks that bounds a rare event.
    estimate = resampling.estimate(mean, blocks if abs(mean[0]) <= 1 else None)
    return FootageEstimate(**dict(estimate), frames=round(counts.sum()), blocks=blocks)


def difference(first: FootageEstimate, second: FootageEstimate) -> FootageEstimate:
    """`first` less `second`, where they come from separate footage.

    The interval is made from their own two, as in Newcombe (1998). It has the `frames` of `second`.
    """
    assert first.value is not None and second.value is not None
    value = first.value - second.value
    low = high = None
    if not (first.low is None or first.high is None or second.low is None or second.high is None):
        low = value - math.hypot(first.value - first.low, second.high - second.value)
        high = value + math.hypot(first.high - first.value, second.value - second.low)
    blocks = min(first.blocks, second.blocks)
    return FootageEstimate(value=value, low=low, high=high, frames=second.frames, blocks=blocks)


def _autocorrelation_time(series: np.ndarray) -> float:
    """In steps of the series: the autocorrelation, summed both ways until it first reaches zero."""
    centred = series - series.mean()
    variance = centred @ centred
    time = 1.0
    if variance < 1e-12:
        return time
    for lag in range(1, len(series)):
        correlation = centred[lag:] @ centred[:-lag] / variance
        if correlation <= 0:
            break
        time += 2 * correlation
    return time


def _block_starts(moments: list[Moment], block_s: int) -> list[Moment]:
    """For each of the moments, which are in order, the first moment of its block."""
    starts = [moments[0]]
    for moment in moments[1:]:
        start = starts[-1]
        in_same_block = moment.clock == start.clock and moment.second - start.second < block_s
        starts.append(start if in_same_block else moment)
    return starts
