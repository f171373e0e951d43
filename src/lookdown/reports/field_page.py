"""A field test's report: one HTML file, drawn from the run folder and nothing else."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from lookdown.fieldwork.scoring.time_blocks import SHORTEST_BLOCK_S
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.reports.headlines import FIELD_MINIMUMS, field_opening
from lookdown.reports.panels import AMBER, BLACK, BLUE, ORANGE, SKY, in_percent, panel, svg
from lookdown.reports.templating import render
from lookdown.units import METRES_PER, metres

_VIEWS = {
    "filmed": ("as filmed", ORANGE, "o"),
    "greyed": ("greyed out", BLACK, "s"),
    "pasted": ("pasted digitally", SKY, "^"),
    "control": ("control print", AMBER, "D"),
}
_FIGURES = {
    "lost": "Vehicle lost, against grey",
    "added_false_alarms": "False alarms added, against grey",
    "found": "Vehicle found",
    "false_alarms": "False alarms on the print",
}
_SHARES = ("found", "lost")
_MOST_STILLS = 6


def render_field_page(results: dict[str, Any], folder: Path) -> str:
    unit = "ft" if results["settings"]["band"].endswith("ft") else "m"
    pictured = [file for file in results["files"] if file["still"]]
    context = {
        "opening": partial(field_opening, results),
        "views": {view: style[0] for view, style in _VIEWS.items()},
        "figures": _FIGURES,
        "shares": _SHARES,
        "unit": unit,
        "unit_m": METRES_PER[unit],
        "curves": partial(_curves, results, unit),
        "stills": pictured[:: -(-len(pictured) // _MOST_STILLS) or 1],
        "shortest_block_s": SHORTEST_BLOCK_S,
        "min_blocks": MIN_SOURCES,
        "minimums": FIELD_MINIMUMS,
    }
    return render("field.html", folder, results | context)


def _curves(results: dict[str, Any], unit: str, detector: str, figure: str) -> Markup | None:
    """None where no frame with an altitude has this figure."""
    band = metres(results["settings"]["band"], "--band") / METRES_PER[unit]
    bands = [each for each in results["bands"] if each["altitude_m"] is not None]
    per = "Share of frames" if figure in _SHARES else "False alarms a frame"
    with panel(f"Altitude, {unit}", per, 2.2) as axes:
        for place, (view, (label, colour, marker)) in enumerate(_VIEWS.items()):
            measured = [
                (b["altitude_m"], b["scores"].get(detector, {}).get(view, {}).get(figure)) for b in bands
            ]
            if points := _points(measured, unit):
                x, value, low, high = points
                # A little apart, so that equal values do not hide each other.
                x = x + 0.1 * (place - 1.5) * band
                axes.plot(x, value, "-", color=colour, marker=marker, ms=4, lw=1.1, label=label)
                axes.vlines(x, low, high, color=colour, lw=0.9, alpha=0.6)
                axes.plot(x[low == high], value[low == high], marker, color=colour, ms=4, mfc="white")
        if not axes.lines:
            return None
        predicted = [(p["altitude_m"], p.get(figure)) for p in results["prediction"].get(detector, [])]
        if points := _points(predicted, unit):
            x, value, low, high = points
            axes.plot(x, value, "--", color=BLUE, marker="x", ms=5, lw=1.4, label="simulation")
            axes.fill_between(x, low, high, color=BLUE, alpha=0.15, lw=0)
        lowest, highest = (bands[end]["altitude_m"] / METRES_PER[unit] for end in (0, -1))
        axes.set_xlim(lowest - band / 2, highest + band / 2)
        bottom, top = axes.get_ylim()
        axes.set_ylim((-0.04, 1.04) if figure in _SHARES else (min(bottom, -0.04), max(top, 1.04)))
        if figure in _SHARES:
            in_percent(axes.yaxis)
        return svg(axes)


def _points(estimates: list[tuple[float, Any]], unit: str) -> list[np.ndarray]:
    """Altitudes, values, lower ends and upper ends."""
    rows = [
        (
            at_m / METRES_PER[unit],
            *(each["value"] if each[k] is None else each[k] for k in ("value", "low", "high")),
        )
        for at_m, each in estimates
        if each and each["value"] is not None
    ]
    return list(np.array(rows).T)
