"""95% intervals for footage. Neighbouring frames are alike, so stretches of time are resampled whole."""

import math
from collections.abc import Mapping

import numpy as np

from lookdown.metrics.intervals import Estimate, Resampling

Moment = tuple[str, int]
"""A file, or all the photos that have a time, and a second in it."""
SHORTEST_BLOCK_S = 2
_MEMORIES_A_BLOCK = 3
_MOST_BLOCKS = 200


def mean_of(sums: Mapping[Moment, list[float]], seed: int) -> tuple[Estimate, int]:
    """`sums` are a total and a count of frames for each moment. Also returns the number of blocks."""
    moments = sorted(sums)
    totals, counts = np.array([sums[moment] for moment in moments]).T
    length_s = max(SHORTEST_BLOCK_S, math.ceil(_MEMORIES_A_BLOCK * (_memory(totals / counts) - 1)))
    starts = _block_starts(moments, max(length_s, len(moments) // _MOST_BLOCKS))
    resampling = Resampling([str(start) for start in starts], np.random.default_rng(seed))
    blocks = resampling.source_count
    mean = resampling.ratio(totals, counts)
    # Every resample of "none in any frame" says none. It is the number of blocks that bounds a rare event.
    return resampling.estimate(mean, blocks if abs(mean[0]) <= 1 else None), blocks


def _memory(series: np.ndarray) -> float:
    """How many neighbours say no more than one: the autocorrelation, summed until it first reaches zero."""
    centred = series - series.mean()
    variance, memory = centred @ centred, 1.0
    for lag in range(1, len(series)):
        if variance < 1e-12 or (correlation := centred[lag:] @ centred[:-lag] / variance) <= 0:
            break
        memory += 2 * correlation
    return memory


def _block_starts(moments: list[Moment], length_s: int) -> list[Moment]:
    starts = [moments[0]]
    for source, second in moments[1:]:
        same = source == starts[-1][0] and second - starts[-1][1] < length_s
        starts.append(starts[-1] if same else (source, second))
    return starts
