"""A field test's report: one HTML file, drawn from the run folder and nothing else."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from lookdown.conclusions.field import field_opening
from lookdown.conclusions.status import DEFAULT_MINIMUMS
from lookdown.conclusions.wording import with_interval
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.reports.panels import AMBER, BLACK, BLUE, ORANGE, SKY, in_percent, panel, svg
from lookdown.reports.templating import render
from lookdown.results.field import SHORTEST_BLOCK_S, FieldResults, FieldView
from lookdown.results.scores import Estimate
from lookdown.units import METRES_PER, metres


class _ViewStyle(NamedTuple):
    label: str
    colour: str
    marker: str
    line: str = "-"


_VIEWS = {
    FieldView.FILMED: _ViewStyle("as filmed", ORANGE, "o"),
    FieldView.GREYED: _ViewStyle("greyed out", BLACK, "s"),
    FieldView.PASTED: _ViewStyle("pasted digitally", SKY, "^"),
    FieldView.CONTROL: _ViewStyle("control print", AMBER, "D"),
    FieldView.BARE: _ViewStyle("bare", BLUE, "v", ":"),
}
_SHARES = ("found", "lost", "drop_from_bare")
_MOST_STILLS = 6


def render_field_page(results: FieldResults, folder: Path) -> str:
    """The page. `folder` is the run's, and holds its pictures."""
    unit = "ft" if results.settings.band.endswith("ft") else "m"
    pictured = [file for file in results.files if file.still]
    context = {
        "opening": partial(field_opening, results),
        "views": {view: style.label for view, style in _VIEWS.items()},
        "headings": _headings(results),
        "shares": _SHARES,
        "unit": unit,
        "unit_m": METRES_PER[unit],
        "plot": partial(_plot, results, unit),
        "stills": pictured[:: max(math.ceil(len(pictured) / _MOST_STILLS), 1)],
        "shortest_block_s": SHORTEST_BLOCK_S,
        "min_blocks": MIN_SOURCES,
        "minimums": DEFAULT_MINIMUMS,
    }
    return render("field.html", folder, dict(results) | context, with_interval=with_interval)


def _headings(results: FieldResults) -> dict[str, str]:
    """The figures that the page shows, each with its heading."""
    noun = results.noun.capitalize()
    headings = {
        "lost": f"{noun} lost, against grey",
        "added_false_alarms": "False alarms added, against grey",
        "found": f"{noun} found",
        "drop_from_bare": "Found less often than bare, by",
        "false_alarms": "False alarms on the print",
    }
    if not results.overall.frames.bare:
        del headings["drop_from_bare"]
    return headings


class _Curve(NamedTuple):
    """A figure against altitude. A point with no interval has its value for both ends."""

    altitudes: np.ndarray
    values: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def _curve(estimates: Iterable[tuple[float, Estimate | None]], unit: str) -> _Curve | None:
    """From altitudes in metres, each with its estimate if it has one."""
    rows = []
    for altitude_m, estimate in estimates:
        if estimate is not None and estimate.value is not None:
            ends = [estimate.value if end is None else end for end in (estimate.low, estimate.high)]
            rows.append([altitude_m / METRES_PER[unit], estimate.value, *ends])
    return _Curve(*np.array(rows).T) if rows else None


def _plot(results: FieldResults, unit: str, detector: str, figure: str) -> Markup | None:
    """One figure against altitude, in every view. None where no frame with an altitude has it."""
    bands = {band.altitude_m: band for band in results.bands if band.altitude_m is not None}
    curves = {}
    for view in _VIEWS:
        measured = (
            (at_m, band.figures(detector, view).by_name().get(figure)) for at_m, band in bands.items()
        )
        if curve := _curve(measured, unit):
            curves[view] = curve
    if not curves:
        return None
    points = results.prediction.get(detector, [])
    predicted = _curve(((point.altitude_m, point.by_name().get(figure)) for point in points), unit)
    band_width = metres(results.settings.band, "--band") / METRES_PER[unit]
    is_share = figure in _SHARES

    with panel(f"Altitude, {unit}", "Share of frames" if is_share else "False alarms a frame", 2.2) as axes:
        for place, (view, curve) in enumerate(curves.items()):
            label, colour, marker, line = _VIEWS[view]
            # A little apart, so that equal values do not hide each other.
            x = curve.altitudes + 0.1 * band_width * (place - (len(curves) - 1) / 2)
            axes.plot(x, curve.values, line, color=colour, marker=marker, ms=4, lw=1.1, label=label)
            axes.vlines(x, curve.lows, curve.highs, color=colour, lw=0.9, alpha=0.6)
            hollow = curve.lows == curve.highs
            axes.plot(x[hollow], curve.values[hollow], marker, color=colour, ms=4, mfc="white")
        if predicted:
            x = predicted.altitudes
            axes.plot(x, predicted.values, "--", color=BLUE, marker="x", ms=5, lw=1.4, label="simulation")
            axes.fill_between(x, predicted.lows, predicted.highs, color=BLUE, alpha=0.15, lw=0)
        axes.set_xlim(
            min(bands) / METRES_PER[unit] - band_width / 2, max(bands) / METRES_PER[unit] + band_width / 2
        )
        bottom, top = axes.get_ylim()
        axes.set_ylim(min(bottom, -0.04), 1.04 if is_share else max(top, 1.04))
        if is_share:
            in_percent(axes.yaxis)
        return svg(axes)
