"""95% intervals from resampling whole source scenes, with the same draws for every treatment."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from lookdown.records import Json
from lookdown.results.scores import Estimate

MIN_SOURCES = 5
RESAMPLES = 1000
_FEWEST_EFFECTIVE_TARGETS_A_SOURCE = 3
_Z = NormalDist().inv_cdf(0.975)


class Resampling:
    """A figure is an array: its value on the data as it is, then on each resample.

    Subtracting two figures gives their paired difference.
    """

    def __init__(self, sources: Sequence[str], rng: np.random.Generator) -> None:
        names, self.source_of = np.unique(sources, return_inverse=True)
        count = len(names)
        resamples = RESAMPLES if count >= MIN_SOURCES else 0
        draws = rng.multinomial(count, np.full(count, 1 / count), resamples)
        self.source_count = count
        self.weights = np.vstack([np.ones(count), draws]).astype(np.float32)
        """[1 + resamples, sources]: the times that each source is drawn. The first row is the data itself."""

    def total(self, per_scene: ArrayLike) -> np.ndarray:
        """The figure that is the sum of a value over scenes."""
        by_source = np.bincount(self.source_of, np.asarray(per_scene, float), self.source_count)
        return (self.weights @ by_source.astype(np.float32)).astype(float)

    def ratio(self, numerators: ArrayLike, denominators: ArrayLike) -> np.ndarray:
        """The figure that is one sum over scenes divided by another. NaN where the second is zero."""
        denominator = self.total(denominators)
        return self.total(numerators) / np.where(denominator > 0, denominator, np.nan)

    def estimate(self, figure: np.ndarray, share_of: int | None = None) -> Estimate:
        """A figure's value and its 95% interval.

        For a share, or a difference of two, `share_of` is the number of targets behind it.
        """
        if np.isnan(figure[0]):
            return Estimate(value=None, low=None, high=None)
        if np.isnan(figure[1:]).all():
            return Estimate(value=float(figure[0]), low=None, high=None)
        tail = _widened_tail(self.source_count)
        low, high = np.nanquantile(figure[1:], [tail, 1 - tail])
        if share_of:
            # Every resample of "none of 6 lost" says none, which is no ground for ruling a loss out.
            share = abs(figure[0])
            effective_count = self._effective_count(share, share_of, figure[1:])
            ends = np.copysign(_wilson_interval(share, effective_count), figure[0])
            low = min(low, ends.min())
            high = max(high, ends.max())
        return Estimate(value=float(figure[0]), low=float(low), high=float(high))

    def _effective_count(self, share: float, count: int, resamples: np.ndarray) -> float:
        """How many independent targets would vary as much (Korn and Graubard 1998).

        A rare loss that comes in a few scenes has a long upper tail, which resamples alone do not show.
        """
        widening = NormalDist().inv_cdf(_widened_tail(self.source_count)) / _Z
        variance = np.nanvar(resamples) * widening**2
        # A difference near zero varies without being a rare event.
        fewest = min(_FEWEST_EFFECTIVE_TARGETS_A_SOURCE * self.source_count, count)
        return float(np.clip(share * (1 - share) / variance, fewest, count)) if variance else count

    def summary(self, figures: Mapping[str, np.ndarray], share_of: Mapping[str, int]) -> Json:
        """JSON: each figure's value by name, and `intervals` for those that have one."""
        estimates = {name: self.estimate(figure, share_of.get(name)) for name, figure in figures.items()}
        intervals = {name: [each.low, each.high] for name, each in estimates.items() if each.low is not None}
        return {name: each.value for name, each in estimates.items()} | {"intervals": intervals}


def _wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The interval for a share of that many independent targets."""
    spread = _Z**2 / count
    centre = (share + spread / 2) / (1 + spread)
    half_width = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return max(centre - half_width, 0), min(centre + half_width, 1)


def _widened_tail(count: int) -> float:
    """Plain percentiles run narrow on few sources, so go as far out as Student's t would."""
    freedom = count - 1
    # The quantile of t, by the first terms of its series (Abramowitz and Stegun, 26.7.5).
    t = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    return NormalDist().cdf(-t * (count / freedom) ** 0.5)
