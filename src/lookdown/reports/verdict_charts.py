"""The charts of an audit's answer: against the print's size, the camera's height and the score threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.threat_words import sheet_size
from lookdown.reports.comparisons import with_errors
from lookdown.reports.groupings import grouped
from lookdown.reports.panels import BLACK, BLUE, MARKERS, ORANGE, SKY, in_percent, panel, svg
from lookdown.results.answers import Rung
from lookdown.results.kinds import Harm
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun
from lookdown.units import Size

_POINTS = {"ms": 4, "elinewidth": 0.8}
_BLUES = (BLUE, SKY, BLACK)


def by_size(rungs: Sequence[Rung], noun: Noun, has_weights: bool) -> Markup:
    """Targets lost against the size of the print, for each kind of attacker."""
    lines = [
        (
            "lost",
            "pattern made with a copy of the detector" if has_weights else "pattern made on other detectors",
            BLUE,
            "o",
        ),
        ("lost_without_weights", "pattern made without a copy", BLACK, "^"),
        ("control_lost", "plain paint or cover", ORANGE, "D"),
    ]
    places = np.arange(len(rungs))
    in_diagonals = any(rung.size.unit == "diagonal" for rung in rungs)
    x_label = "Size of the printed sheet or paint" + (
        f",\nas a share of the {noun.singular}'s size" if in_diagonals else ""
    )
    with panel(x_label, "Hidden or\nwrongly boxed", 1.75) as axes:
        # A little apart, so that equal values do not hide each other.
        for (figure, label, colour, marker), offset in zip(lines, (-0.06, 0, 0.06), strict=True):
            values, errors = with_errors(rung.estimate(figure) for rung in rungs)
            if not np.isnan(values).all():
                axes.errorbar(
                    places + offset, values, errors, label=label, color=colour, marker=marker, **_POINTS
                )
        axes.set_xticks(places, [size_tick(rung.size, noun) for rung in rungs])
        axes.set_xlim(-0.4, len(rungs) - 0.6)
        _as_shares(axes)
        return svg(axes)


def by_height(trials: Sequence[ScoredTrial], noun: Noun) -> Markup:
    """Targets lost against the camera's height, for each print, wherever the clean detector works."""
    in_metres = all(trial.view.altitude_m for trial in trials)
    in_km = in_metres and all((trial.view.altitude_m or 0) > 100_000 for trial in trials)

    def height(trial: ScoredTrial) -> float:
        assert trial.conditions is not None
        if trial.view.altitude_m is None:
            return trial.conditions.range.value
        return trial.view.altitude_m / (1000 if in_km else 1)

    x_label = (
        f"Height, {'km' if in_km else 'm'}" if in_metres else "Range, as a multiple of the imagery's own"
    )
    by_print = grouped(sorted(trials, key=height), lambda trial: trial.patch).values()
    largest_first = sorted(by_print, key=lambda group: np.prod(group[0].view.patch_px or [0]), reverse=True)
    with panel(x_label, f"Share of {noun.plural}", 2.2) as axes:
        for number, group in enumerate(largest_first):
            fair = [trial for trial in group if trial.finding and not trial.finding.clean_fails]
            if not fair:
                continue
            values, errors = with_errors(trial.patched.estimate(Harm.LOST) for trial in fair)
            style = {
                "color": _BLUES[number % len(_BLUES)],
                "marker": MARKERS[number % len(MARKERS)],
                "ls": "-",
            }
            axes.errorbar(
                list(map(height, fair)), values, errors, label=f"lost, {fair[0].size}", **style, **_POINTS
            )
            controls = [worst_control(trial, Harm.LOST) for trial in fair]
            if number == 0 and all(controls):
                lost = [control.scores.lost for control in controls if control]
                axes.plot(
                    list(map(height, fair)), lost, "--D", color=ORANGE, ms=4, label=f"paint, {fair[0].size}"
                )
        first = largest_first[0]
        recalls = [trial.clean.recall for trial in first]
        axes.plot(list(map(height, first)), recalls, ":x", color="#777777", ms=4, label="found, no print")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        _as_shares(axes)
        return svg(axes)


def found_by_threshold(trial: ScoredTrial, noun: Noun) -> Markup:
    """The share of all targets that is found at each threshold."""
    points = trial.thresholds
    thresholds = [point.threshold for point in points]
    with panel("Score threshold", f"{noun.plural.capitalize()} found", 2.0) as axes:
        axes.plot(
            thresholds, [point.recall_clean for point in points], ":", color="#777777", label="no print"
        )
        axes.plot(
            thresholds, [point.recall_patched for point in points], "-", color=BLUE, label="trained print"
        )
        if points[0].recall_control is not None:
            covered = [point.recall_control for point in points]
            axes.plot(thresholds, covered, "--", color=ORANGE, label="plain paint or cover")
        _mark_own_threshold(axes, trial)
        _as_shares(axes)
        return svg(axes)


def alarms_by_threshold(trial: ScoredTrial) -> Markup:
    """False alarms with no print, at each threshold."""
    points = trial.thresholds
    with panel("Score threshold", "False alarms an image", 2.0) as axes:
        alarms = [point.false_alarms for point in points]
        axes.plot([point.threshold for point in points], alarms, ":", color="#777777", label="no print")
        _mark_own_threshold(axes, trial)
        axes.set_ylim(0, max(1.05 * max(alarms), 0.1))
        return svg(axes)


def size_tick(size: Size, noun: Noun) -> str:
    """A size for an axis. It is on two lines, so that five fit side by side."""
    if size.unit == "diagonal":
        return f"{100 * size.width:g}% by\n{100 * size.height:g}%"
    return sheet_size(size, noun).replace(" x ", " x\n")


def _as_shares(axes: Any) -> None:
    axes.set_ylim(0, 1.03)
    in_percent(axes.yaxis)


def _mark_own_threshold(axes: Any, trial: ScoredTrial) -> None:
    axes.axvline(trial.clean.threshold, color=BLACK, lw=0.9, ls="-", label="today's threshold")
    axes.set_xlim(left=0)
