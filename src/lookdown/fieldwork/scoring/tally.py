"""From the frames' records to figures for each band of altitude. Only sums for each second are held."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from lookdown.fieldwork.scoring.scorer import Record
from lookdown.fieldwork.scoring.time_blocks import Moment, mean_of

_MEANS = ("height_m", "side_px", "gsd_m")


class Band:
    def __init__(self) -> None:
        self.frames: Counter[str] = Counter()
        self.totals: dict[str, float] = defaultdict(float)
        self.sums: dict[tuple[str, str, str], dict[Moment, list[float]]] = defaultdict(dict)

    def add(self, record: Record, role: str, moment: Moment) -> None:
        self.frames[role if record["found_by"] else f"{role}_not_found"] += 1
        if record["found_by"] and role == "patch":
            for name in _MEANS:
                self.totals[name] += record[name] or 0
        for detector, views in record["scores"].items():
            for view, figure, value in _figures(views):
                sums = self.sums[detector, view, figure].setdefault(moment, [0, 0])
                sums[0] += value
                sums[1] += 1

    def summary(self, seed: int) -> dict[str, Any]:
        scores: dict[str, Any] = {}
        for (detector, view, figure), sums in self.sums.items():
            estimate, blocks = mean_of(sums, seed)
            behind = {"frames": sum(count for _, count in sums.values()), "blocks": blocks}
            scores.setdefault(detector, {}).setdefault(view, {})[figure] = {**estimate, **behind}
        counts = ("patch", "patch_not_found", "control", "control_not_found")
        means = {f"mean_{name}": self.totals[name] / max(self.frames["patch"], 1) or None for name in _MEANS}
        return {"frames": {name: self.frames[name] for name in counts}, **means, "scores": scores}


def _figures(views: dict[str, list[Any]]) -> Iterator[tuple[str, str, float]]:
    """`lost` and `added_false_alarms` are against the same frame with the print greyed out."""
    for view, (alarms, vehicle, _) in views.items():
        yield view, "false_alarms", alarms
        if vehicle:
            yield view, "found", vehicle == "found"
            yield view, "hidden", vehicle == "hidden"
        if view in ("filmed", "pasted"):
            yield view, "added_false_alarms", alarms - views["greyed"][0]
            if views["greyed"][1] == "found":
                yield view, "lost", vehicle != "found"


class Tally:
    """Bands are centred on multiples of their width, so that a hover at 400 ft falls in one."""

    def __init__(self, band_m: float) -> None:
        self._band_m, self._overall = band_m, Band()
        self._bands: dict[float, Band] = defaultdict(Band)

    def add(self, record: Record, role: str, moment: Moment) -> None:
        height_m = record["height_m"]
        number = math.inf if height_m is None else max(math.floor(height_m / self._band_m + 0.5), 0)
        for band in (self._overall, self._bands[number]):
            band.add(record, role, moment)

    def summary(self, seed: int) -> dict[str, Any]:
        bands = [
            {"altitude_m": None if number == math.inf else number * self._band_m} | band.summary(seed)
            for number, band in sorted(self._bands.items())
        ]
        return {"overall": self._overall.summary(seed) | {"mean_height_m": None}, "bands": bands}
