"""Plots that compare prints, patch detectors and defences."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from markupsafe import Markup

from lookdown.reports.fonts import wrapped
from lookdown.reports.groupings import Trial, worst_control
from lookdown.reports.panels import BLACK, BLUE, MARKERS, ORANGE, in_percent, panel, series_name, svg
from lookdown.units import Size

Scores = dict[str, Any]
_HARMS = {"lost": "Vehicles lost", "added_false_alarms": "False alarms added by a patch"}
_ERROR_BARS = {"ecolor": BLACK, "lw": 0.9}
_HATCHED = {"color": ORANGE, "hatch": "////", "edgecolor": "white", "lw": 0}
_ROW_IN, _LINE_IN = 0.16, 0.14
_NAME_LETTERS = 16


def _with_errors(scores: Sequence[Scores], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Values, and the distances to their intervals' ends. What is unknown is NaN, and is not drawn."""
    values = np.array([each[name] for each in scores], float)
    ends = np.array([each["intervals"].get(name, (None, None)) for each in scores], float)
    return values, abs(ends.T - values)


def _worst_controls(trials: Sequence[Trial], harm: str) -> np.ndarray:
    return np.array([(worst_control(trial["scores"], harm) or (None, np.nan))[1] for trial in trials])


def waterfall(chain: list[Trial], harm: str) -> Markup:
    steps = ["pasted", *(f"+{trial['conditions']['stage']}" for trial in chain[1:])]
    values, errors = _with_errors([trial["scores"]["patch"] for trial in chain], harm)
    with panel("", _HARMS[harm], 2.3) as axes:
        axes.bar(steps, values, 0.62, yerr=errors, color=BLUE, error_kw=_ERROR_BARS, label="the patch")
        falls = (values[:-1] - values[1:]).clip(min=0)
        taken = {"fill": False, "hatch": "////", "edgecolor": "#9bb8cc", "label": "taken by this step"}
        axes.bar(steps[1:], falls, 0.62, bottom=values[1:], **taken)
        if not np.isnan(controls := _worst_controls(chain, harm)).all():
            beside = np.arange(len(chain)) + 0.31
            axes.plot(beside, controls, "D", color=ORANGE, mec="white", clip_on=False, label="worst control")
        if harm == "lost":
            axes.set_ylim(0, 1.03)
            in_percent(axes.yaxis)
        else:
            axes.use_sticky_edges = False
            axes.set_ylim(min(axes.dataLim.y0, 0), max(1.05 * axes.dataLim.y1, 1))
        axes.grid(False, axis="x")
        return svg(axes)


def f1_bars(trials: list[Trial]) -> Markup:
    """The vehicle detector beside the first patch detector, for each patch."""
    names = [wrapped(trial["patch"], _NAME_LETTERS) for trial in trials]
    heights = np.array([_ROW_IN + _LINE_IN * (1 + name.count("\n")) for name in names])
    rows, bar = heights.cumsum() - heights / 2, 0.11
    vehicles, vehicle_errors = _with_errors([trial["scores"]["patch"] for trial in trials], "f1")
    patches, patch_errors = _with_errors([next(iter(t["patch_finding"].values())) for t in trials], "f1_25")
    with panel("F1, 0 to 1", "", 0.55 + heights.sum()) as axes:
        clean = [trial["scores"]["clean"]["f1"] for trial in trials]
        axes.plot(clean, rows - bar / 2, "|", color=BLACK, ms=9, mew=1.8, label="vehicles, no patch")
        shared = {"height": bar, "error_kw": _ERROR_BARS}
        axes.barh(
            rows - bar / 2, vehicles, xerr=vehicle_errors, color=BLUE, label="vehicles, patched", **shared
        )
        axes.barh(rows + bar / 2, patches, xerr=patch_errors, label="patches", **_HATCHED, **shared)
        axes.set_yticks(rows, names)
        axes.set(xlim=(0, 1.02), ylim=(heights.sum(), 0), xticks=[0, 0.5, 1])
        axes.grid(False, axis="y")
        return svg(axes)


def effect_against(trials: list[Trial], patches: dict[str, Any], setting: str) -> Markup:
    """`setting` is `size` or `opacity`. Each marker's area follows the other one."""
    attacks = [patches[trial["patch"]]["attack"] for trial in trials]
    sizes = np.array([Size(attack["size"]).width for attack in attacks])
    opacities = np.array([attack["opacity"] for attack in attacks])
    x, other = (sizes, opacities) if setting == "size" else (opacities, sizes)
    area = 8 + 70 * (other / other.max()) ** 2
    lost = _with_errors([trial["scores"]["patch"] for trial in trials], "lost")[0]
    stealthy = np.array([attack["stealth_weight"] > 0 for attack in attacks])
    x_label = "Side, as a share of the vehicle's diagonal" if setting == "size" else "Opacity"
    with panel(x_label, _HARMS["lost"]) as axes:
        for label, chosen, colour, marker in (
            ("ordinary", ~stealthy, BLUE, "o"),
            ("stealthy", stealthy, ORANGE, "^"),
        ):
            if chosen.any():
                style = {"marker": marker, "edgecolor": "white", "lw": 0.5, "alpha": 0.85, "zorder": 3}
                axes.scatter(x[chosen], lost[chosen], area[chosen], colour, label=label, **style)
        if not np.isnan(controls := _worst_controls(trials, "lost")).all():
            axes.plot(x, controls, "x", color=BLACK, ms=4, mew=0.8, label="worst control")
        axes.set(xlim=(0, 1.08 * x.max()), ylim=(-0.04, 1.04))
        in_percent(axes.xaxis)
        in_percent(axes.yaxis)
        return svg(axes)


def stealth_trade_off(trials: list[Trial], patches: dict[str, Any]) -> Markup:
    gammas = [f"{patches[trial['patch']]['attack']['stealth_weight']:g}" for trial in trials]
    series = [("vehicles lost", [trial["scores"]["patch"] for trial in trials], "lost")]
    shared = [name for name in trials[0]["patch_finding"] if all(name in t["patch_finding"] for t in trials)]
    series += [(f"patches found by {n}", [t["patch_finding"][n] for t in trials], "found") for n in shared]
    # A little apart, so that equal values do not hide each other.
    offsets, places = np.linspace(-0.1, 0.1, len(series)), np.arange(len(trials))
    with panel("Gamma, the weight on stealth", "Share of vehicles, or of patches") as axes:
        for (label, scores, name), offset, marker in zip(series, offsets, cycle(MARKERS), strict=False):
            values, errors = _with_errors(scores, name)
            style = {"marker": marker, "ms": 4, "elinewidth": 0.8}
            axes.errorbar(places + offset, values, errors, label=series_name(label), **style)
        axes.set_xticks(places, gammas)
        axes.set_ylim(-0.04, 1.04)
        in_percent(axes.yaxis)
        return svg(axes)


def before_and_after(defence: dict[str, Any]) -> Markup:
    with panel("", "Recall, 0 to 1", 1.9) as axes:
        for offset, when, style in (-0.19, "before", _HATCHED), (0.19, "after", {"color": BLUE}):
            parts = [_with_errors([defence], name) for name in (f"clean_recall_{when}", f"recall_{when}")]
            values, errors = (np.hstack(each) for each in zip(*parts, strict=True))
            places, label = np.arange(2) + offset, f"{when} the defence"
            axes.bar(places, values, 0.36, yerr=errors, error_kw=_ERROR_BARS, label=label, **style)
            for place, value, above in zip(places, values, np.nan_to_num(errors[1]), strict=True):
                axes.text(place, value + above + 0.02, f"{value:.2f}", ha="center", va="bottom")
        axes.set_xticks([0, 1], ["No patch", "Worst attack"])
        axes.set(ylim=(0, 1.14), yticks=[0, 0.5, 1])
        axes.grid(False, axis="x")
        return svg(axes)
