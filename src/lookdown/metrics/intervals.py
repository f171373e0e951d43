"""95% intervals from resampling whole source scenes, with the same draws for every treatment."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, TypedDict

import numpy as np

MIN_SOURCES = 5
RESAMPLES = 1000
_Z = NormalDist().inv_cdf(0.975)


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None


class Resampling:
    """A figure is an array: its value on the data as it is, then on each resample.

    Subtracting two figures gives their paired difference.
    """

    def __init__(self, sources: Sequence[str], generator: np.random.Generator) -> None:
        names, self.source_of = np.unique(sources, return_inverse=True)
        self.source_count = count = len(names)
        draws = generator.multinomial(count, np.full(count, 1 / count), RESAMPLES * (count >= MIN_SOURCES))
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
            ends = np.copysign(_wilson(abs(figure[0]), share_of), figure[0])
            low, high = min(low, ends.min()), max(high, ends.max())
        return {"value": float(figure[0]), "low": float(low), "high": float(high)}

    def summary(self, figures: Mapping[str, np.ndarray], share_of: Mapping[str, int]) -> dict[str, Any]:
        """JSON: each figure's value by name, and `intervals` for those that have one."""
        estimates = {name: self.estimate(figure, share_of.get(name)) for name, figure in figures.items()}
        intervals = {name: [e["low"], e["high"]] for name, e in estimates.items() if e["low"] is not None}
        return {name: estimate["value"] for name, estimate in estimates.items()} | {"intervals": intervals}


def _wilson(share: float, count: int) -> tuple[float, float]:
    """The interval if vehicles were independent, which is the narrowest that the data can support."""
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
