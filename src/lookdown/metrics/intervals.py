"""95% intervals from resampling whole source scenes, with the same draws for every treatment."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import TypedDict

import numpy as np

MIN_SOURCES = 5
RESAMPLES = 1000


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

    def estimate(self, figure: np.ndarray) -> Estimate:
        if np.isnan(figure[0]):
            return {"value": None, "low": None, "high": None}
        if np.isnan(figure[1:]).all():
            return {"value": float(figure[0]), "low": None, "high": None}
        tail = _widened_tail(self.source_count)
        low, high = np.nanquantile(figure[1:], [tail, 1 - tail])
        return {"value": float(figure[0]), "low": float(low), "high": float(high)}


def _widened_tail(count: int) -> float:
    """Plain percentiles run narrow on few sources, so go as far out as Student's t would."""
    z, freedom = NormalDist().inv_cdf(0.975), count - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return NormalDist().cdf(-t * (count / freedom) ** 0.5)
