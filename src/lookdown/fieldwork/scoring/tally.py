"""From the frames' records to figures for each band of altitude. Only sums for each second are held."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lookdown.fieldwork.scoring.frame_records import FrameRecord, TargetOutcome, ViewRecord
from lookdown.fieldwork.scoring.time_blocks import Moment, Sum, difference, mean_of
from lookdown.results.field import Band, FieldView, FootageEstimate, FrameCounts, Role, Summary, ViewFigures

_COVERED_VIEWS = (FieldView.FILMED, FieldView.GREYED, FieldView.PASTED, FieldView.CONTROL)
_VIEWS_AGAINST_GREY = (FieldView.FILMED, FieldView.PASTED)


class _Series(NamedTuple):
    """Names one figure of one detector in one view."""

    detector: str
    view: FieldView
    figure: str


class _Sums:
    """The running sums of a set of frames."""

    def __init__(self) -> None:
        self.found: Counter[Role] = Counter()
        self.not_found: Counter[Role] = Counter()
        self.height_m = self.side_px = self.gsd_m = 0.0
        self.series: dict[_Series, dict[Moment, Sum]] = {}

    def add(self, record: FrameRecord, role: Role, moment: Moment) -> None:
        if record.found_by is None:
            self.not_found[role] += 1
            return
        self.found[role] += 1
        if role is Role.PATCH:
            self.height_m += record.height_m or 0
            self.side_px += record.side_px or 0
            self.gsd_m += record.gsd_m or 0
        for detector, views in record.scores.items():
            for series, value in _values_in(detector, views):
                running = self.series.setdefault(series, {}).setdefault(moment, Sum())
                running.total += value
                running.frames += 1

    def mean(self, total: float) -> float | None:
        """Over the frames in which the patch was found. None for what none of them knows."""
        return total / self.found[Role.PATCH] if total else None


class Tally:
    """Takes frames one by one. Bands are centred on multiples of their width, so a hover lies in one."""

    def __init__(self, band_m: float, seed: int) -> None:
        self._band_m = band_m
        self._seed = seed
        self._overall = _Sums()
        self._bands: dict[float, _Sums] = defaultdict(_Sums)
        """By their number from the ground up. Frames with no height come last, under infinity."""

    def add(self, record: FrameRecord, role: Role, moment: Moment) -> None:
        """Count one frame."""
        self._overall.add(record, role, moment)
        if record.height_m is None:
            self._bands[math.inf].add(record, role, moment)
        else:
            self._bands[max(math.floor(record.height_m / self._band_m + 0.5), 0)].add(record, role, moment)

    def overall(self) -> Summary:
        """The figures of all the frames."""
        summary = self._summary(self._overall, list(self._bands.values()))
        return summary.model_copy(update={"mean_height_m": None})

    def bands(self) -> list[Band]:
        """The figures of each band that has frames, from the lowest up."""
        bands = []
        for number, sums in sorted(self._bands.items()):
            altitude_m = None if number == math.inf else number * self._band_m
            bands.append(Band(altitude_m=altitude_m, **dict(self._summary(sums, [sums]))))
        return bands

    def _summary(self, sums: _Sums, its_bands: Sequence[_Sums]) -> Summary:
        figures: dict[str, dict[FieldView, dict[str, FootageEstimate]]] = {}
        for (detector, view, figure), by_moment in sums.series.items():
            figures.setdefault(detector, {}).setdefault(view, {})[figure] = mean_of(by_moment, self._seed)
        for detector, views in figures.items():
            for view in _COVERED_VIEWS:
                if drop := self._drop_from_bare(its_bands, detector, view):
                    views[view]["drop_from_bare"] = drop
        return Summary(
            frames=FrameCounts(
                patch=sums.found[Role.PATCH],
                patch_not_found=sums.not_found[Role.PATCH],
                control=sums.found[Role.CONTROL],
                control_not_found=sums.not_found[Role.CONTROL],
                bare=sums.found[Role.BARE],
                bare_not_found=sums.not_found[Role.BARE],
            ),
            mean_height_m=sums.mean(sums.height_m),
            mean_side_px=sums.mean(sums.side_px),
            mean_gsd_m=sums.mean(sums.gsd_m),
            scores={
                detector: {view: ViewFigures(**estimates) for view, estimates in views.items()}
                for detector, views in figures.items()
            },
        )

    def _drop_from_bare(
        self, bands: Sequence[_Sums], detector: str, view: FieldView
    ) -> FootageEstimate | None:
        """How much less often the target is found in this view than bare. None if no band has both.

        Detection depends on altitude, so the bare frames are weighted to have the view's mix of altitudes.
        """
        covered: dict[Moment, Sum] = defaultdict(Sum)
        bare: dict[Moment, Sum] = defaultdict(Sum)
        for band in bands:
            in_view = band.series.get(_Series(detector, view, "found"))
            in_bare = band.series.get(_Series(detector, FieldView.BARE, "found"))
            if in_view and in_bare:
                _add_weighted(covered, in_view, 1)
                _add_weighted(bare, in_bare, _frames_in(in_view) / _frames_in(in_bare))
        return difference(mean_of(bare, self._seed), mean_of(covered, self._seed)) if covered else None


def _frames_in(sums: Mapping[Moment, Sum]) -> float:
    return sum(each.frames for each in sums.values())


def _add_weighted(into: dict[Moment, Sum], sums: Mapping[Moment, Sum], weight: float) -> None:
    for moment, each in sums.items():
        into[moment].total += weight * each.total
        into[moment].frames += weight * each.frames


def _values_in(detector: str, views: Mapping[FieldView, ViewRecord]) -> Iterator[tuple[_Series, float]]:
    """What one frame adds to each of a detector's figures."""
    for view, record in views.items():
        values: dict[str, float] = {}
        if record.false_alarms is not None:
            values["false_alarms"] = record.false_alarms
        if record.outcome:
            values["found"] = record.outcome is TargetOutcome.FOUND
            values["hidden"] = record.outcome is TargetOutcome.HIDDEN
        if view in _VIEWS_AGAINST_GREY:
            greyed = views[FieldView.GREYED]
            values["added_false_alarms"] = (record.false_alarms or 0) - (greyed.false_alarms or 0)
            if greyed.outcome is TargetOutcome.FOUND:
                values["lost"] = record.outcome is not TargetOutcome.FOUND
        for figure, value in values.items():
            yield _Series(detector, view, figure), value
