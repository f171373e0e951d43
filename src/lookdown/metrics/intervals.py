"""95% intervals from resampling whole source scenes, with the same draws for every treatment."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, TypedDict

import numpy as np

MIN_SOURCES = 5
RESAMPLES = 1000
_LEAST_A_SOURCE = 3
_Z = NormalDist().inv_cdf(0.975)


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None


class Resampling:
    """A figure is an array: its value on the data as it is, then on each resample.

    Subtracting two figures gives their paired difference.
    """

    def __init__(self, sources: Sequence[str], rng: np.random.Generator) -> None:
        names, self.source_of = np.unique(sources, return_inverse=True)
        self.source_count = count = len(names)
        draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES * (count >= MIN_SOURCES))
        self.weights = np.vstack([np.ones(count), draws]).astype(np.float32)

    def total(self, per_scene: Sequence[float] | np.ndarray) -> np.ndarray:
        by_source = np.bincount(self.source_of, np.asarray(per_scene, float), self.source_count)
        return (self.weights @ by_source.astype(np.float32)).astype(float)

    def ratio(self, above: Sequence[float] | np.ndarray, below: Sequence[float] | np.ndarray) -> np.ndarray:
        denominator = self.total(below)
        return self.total(above) / np.where(denominator > 0, denominator, np.nan)

    def estimate(self, figure: np.ndarray, share_of: int | None = None) -> Estimate:
        """For a share, or a difference of two, `share_of` is the number of vehicles behind it."""
        if np.isnan(figure[0]):
            return {"value": None, "low": None, "high": None}
        if np.isnan(figure[1:]).all():
            return {"value": float(figure[0]), "low": None, "high": None}
        tail = _widened_tail(self.source_count)
        low, high = np.nanquantile(figure[1:], [tail, 1 - tail])
        if share_of:
            # Every resample of "none of 6 lost" says none, which is no ground for ruling a loss out.
            share = abs(figure[0])
            ends = np.copysign(_wilson(share, self._effective(share, share_of, figure[1:])), figure[0])
            low, high = min(low, ends.min()), max(high, ends.max())
        return {"value": float(figure[0]), "low": float(low), "high": float(high)}

    def _effective(self, share: float, count: int, resamples: np.ndarray) -> float:
        """How many independent vehicles would vary as much (Korn and Graubard 1998).

        A rare loss that comes in a few scenes has a long upper tail, which resamples alone do not show.
        """
        variance = np.nanvar(resamples) * (NormalDist().inv_cdf(_widened_tail(self.source_count)) / _Z) ** 2
        # A difference near zero varies without being a rare event.
        fewest = min(_LEAST_A_SOURCE * self.source_count, count)
        return float(np.clip(share * (1 - share) / variance, fewest, count)) if variance else count

    def summary(self, figures: Mapping[str, np.ndarray], share_of: Mapping[str, int]) -> dict[str, Any]:
        """JSON: each figure's value by name, and `intervals` for those that have one."""
        estimates = {name: self.estimate(figure, share_of.get(name)) for name, figure in figures.items()}
        intervals = {name: [e["low"], e["high"]] for name, e in estimates.items() if e["low"] is not None}
        return {name: estimate["value"] for name, estimate in estimates.items()} | {"intervals": intervals}


def _wilson(share: float, count: float) -> tuple[float, float]:
    """The interval for a share of that many independent vehicles."""
    spread = _Z**2 / count
    reach = (spread * share * (1 - share) + spread**2 / 4) ** 0.5
    return max((share + spread / 2 - reach) / (1 + spread), 0), min(
        (share + spread / 2 + reach) / (1 + spread), 1
    )


def _widened_tail(count: int) -> float:
    """Plain percentiles run narrow on few sources, so go as far out as Student's t would."""
    z, freedom = _Z, count - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return NormalDist().cdf(-t * (count / freedom) ** 0.5)
