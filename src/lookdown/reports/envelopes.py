"""Sweeps of prints as tables: a row for each print, and a column for each range or detector."""

from typing import NamedTuple

from lookdown.physics.cameras import Camera
from lookdown.physics.conditions import Conditions
from lookdown.reports.groupings import grouped
from lookdown.results.settings import ConditionsSettings
from lookdown.results.study import Results
from lookdown.results.trials import SkippedTrial, Trial, scored
from lookdown.units import Range


class Column(NamedTuple):
    """A range or a detector, and what the camera resolves there."""

    name: str
    gsd_m: float | None
    altitude_m: float | None
    relative: bool
    """Whether the range is a multiple of the imagery's own, and so does not state its altitude."""


class Envelope(NamedTuple):
    """One table."""

    evaluation: str
    data: str
    camera: str
    on_wall: bool
    range: Range | None
    """The sweep's only range. With several, the columns are ranges; with one, they are detectors."""
    columns: list[Column]
    rows: list[dict[str, Trial]]
    """Each row's trials, by their column's name. The smallest print comes first."""
    images: int
    reasons: list[str]
    """Why some prints could not be laid."""


def envelopes(results: Results) -> list[Envelope]:
    """A table for each evaluation that lists prints or ranges, and for each of its data sets and cameras."""
    evaluations = results.study.evaluations

    def only_range(trial: Trial) -> Range | None:
        return None if len(evaluations[trial.evaluation].ranges) > 1 else _seen(trial).range

    def table_of(trial: Trial) -> tuple[str, str, str, bool, Range | None]:
        on_wall = trial.placement == "wall"
        return trial.evaluation, trial.data, _seen(trial).camera.name, on_wall, only_range(trial)

    swept = [
        name for name, each in evaluations.items() if (each.ranges or each.prints) and not each.waterfall
    ]
    cells = [
        trial
        for trial in results.trials
        if trial.evaluation in swept and trial.patch_scale == trial.image_scale == 1
    ]
    return [_envelope(trials, only_range(trials[0])) for trials in grouped(cells, table_of).values()]


def _envelope(trials: list[Trial], only_range: Range | None) -> Envelope:
    def row(trial: Trial) -> tuple[str, ...]:
        laid = trial.size, _seen(trial).medium, trial.placement, trial.patch
        return laid if only_range else (*laid, trial.detector)

    def column(trial: Trial) -> str:
        return trial.detector if only_range else _seen(trial).range

    def area(cells: list[Trial]) -> tuple[str, float]:
        size = cells[0].size
        return size.unit, size.width * size.height

    first, ran = trials[0], scored(trials)
    own_gsd_m = ran[0].view.own_gsd_m if ran else None
    unlaid = [trial.not_run for trial in trials if isinstance(trial, SkippedTrial) and not trial.too_coarse]
    return Envelope(
        evaluation=first.evaluation,
        data=first.data,
        camera=_seen(first).camera.name,
        on_wall=first.placement == "wall",
        range=only_range,
        columns=[
            _column(name, _seen(cells[0]), own_gsd_m) for name, cells in grouped(trials, column).items()
        ],
        rows=[
            {column(each): each for each in cells}
            for cells in sorted(grouped(trials, row).values(), key=area)
        ],
        images=max((trial.clean.images for trial in ran), default=0),
        reasons=list(dict.fromkeys(unlaid)),
    )


def _seen(trial: Trial) -> ConditionsSettings:
    assert trial.conditions is not None, "a sweep of prints has no pasted trials"
    return trial.conditions


def _column(name: str, seen: ConditionsSettings, own_gsd_m: float | None) -> Column:
    camera = Camera(
        sensor_mm=seen.camera.sensor_mm, focal_mm=seen.camera.focal_mm, width_px=seen.camera.width_px
    )
    gsd_m = Conditions(camera=camera, range=seen.range).gsd_m(own_gsd_m)
    return Column(name, gsd_m, camera.altitude_m(gsd_m) if gsd_m else None, relative=seen.range.unit == "x")
