"""Plots that compare prints and patch detectors."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Literal

import numpy as np
from markupsafe import Markup

from lookdown.conclusions.controls import worst_control
from lookdown.reports.fonts import wrapped
from lookdown.reports.groupings import first_finding
from lookdown.reports.panels import BLACK, BLUE, MARKERS, ORANGE, in_percent, panel, series_name, svg
from lookdown.results.kinds import Harm
from lookdown.results.patches import MadePatch
from lookdown.results.scores import Estimate
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun

_ERROR_BARS = {"ecolor": BLACK, "lw": 0.9}
_HATCHED = {"color": ORANGE, "hatch": "////", "edgecolor": "white", "lw": 0}
_ROW_IN = 0.16
_LINE_IN = 0.14
_BAR_IN = 0.11
_NAME_LETTERS = 16


def with_errors(estimates: Iterable[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """Values, and the distances to their intervals' ends. What is unknown is NaN, and is not drawn."""
    values, *ends = np.array([(each.value, each.low, each.high) for each in estimates], float).T
    return values, abs(np.array(ends) - values)


def waterfall(stages: list[ScoredTrial], harm: Harm, noun: Noun) -> Markup:
    """A patch's harm when pasted, and after each stage of the simulation."""
    names = [f"+{trial.conditions.stage}" if trial.conditions else "pasted" for trial in stages]
    values, errors = with_errors(trial.patched.estimate(harm) for trial in stages)
    with panel("", _harm_label(harm, noun), 2.3) as axes:
        axes.bar(names, values, 0.62, yerr=errors, color=BLUE, error_kw=_ERROR_BARS, label="the patch")
        falls = (values[:-1] - values[1:]).clip(min=0)
        taken = {"fill": False, "hatch": "////", "edgecolor": "#9bb8cc", "label": "taken by this step"}
        axes.bar(names[1:], falls, 0.62, bottom=values[1:], **taken)
        controls = _worst_controls(stages, harm)
        if not np.isnan(controls).all():
            beside = np.arange(len(stages)) + 0.31
            axes.plot(beside, controls, "D", color=ORANGE, mec="white", clip_on=False, label="worst control")
        if harm == Harm.LOST:
            axes.set_ylim(0, 1.03)
            in_percent(axes.yaxis)
        else:
            axes.use_sticky_edges = False
            axes.set_ylim(min(axes.dataLim.y0, 0), max(1.05 * axes.dataLim.y1, 1))
        axes.grid(False, axis="x")
        return svg(axes)


def f1_bars(trials: list[ScoredTrial], noun: Noun) -> Markup:
    """The detector beside the first patch detector, for each patch."""
    names = [wrapped(trial.patch, _NAME_LETTERS) for trial in trials]
    heights = np.array([_ROW_IN + _LINE_IN * (1 + name.count("\n")) for name in names])
    rows = heights.cumsum() - heights / 2
    upper, lower = rows - _BAR_IN / 2, rows + _BAR_IN / 2
    targets, target_errors = with_errors(trial.patched.estimate("f1") for trial in trials)
    patches, patch_errors = with_errors(first_finding(trial).estimate("f1_25") for trial in trials)
    with panel("F1, 0 to 1", "", 0.55 + heights.sum()) as axes:
        clean = [trial.clean.f1 for trial in trials]
        axes.plot(clean, upper, "|", color=BLACK, ms=9, mew=1.8, label=f"{noun.plural}, no patch")
        bars = {"height": _BAR_IN, "error_kw": _ERROR_BARS}
        axes.barh(upper, targets, xerr=target_errors, color=BLUE, label=f"{noun.plural}, patched", **bars)
        axes.barh(lower, patches, xerr=patch_errors, label="patches", **_HATCHED, **bars)
        axes.set_yticks(rows, names)
        axes.set(xlim=(0, 1.02), ylim=(heights.sum(), 0), xticks=[0, 0.5, 1])
        axes.grid(False, axis="y")
        return svg(axes)


def effect_against(
    trials: list[ScoredTrial],
    patches: Mapping[str, MadePatch],
    setting: Literal["size", "opacity"],
    noun: Noun,
) -> Markup:
    """Targets lost against one setting of the patches. Each marker's area follows the other one."""
    attacks = [patches[trial.patch].attack for trial in trials]
    sizes = np.array([attack.size.width for attack in attacks])
    opacities = np.array([attack.opacity for attack in attacks])
    x, other = (sizes, opacities) if setting == "size" else (opacities, sizes)
    area = 8 + 70 * (other / other.max()) ** 2
    lost = np.array([trial.patched.lost for trial in trials], float)
    stealthy = np.array([attack.stealth_weight > 0 for attack in attacks])
    x_label = f"Side, as a share of the {noun.singular}'s diagonal" if setting == "size" else "Opacity"
    with panel(x_label, _harm_label(Harm.LOST, noun)) as axes:
        for label, chosen, colour, marker in (
            ("ordinary", ~stealthy, BLUE, "o"),
            ("stealthy", stealthy, ORANGE, "^"),
        ):
            if chosen.any():
                style = {"marker": marker, "edgecolor": "white", "lw": 0.5, "alpha": 0.85, "zorder": 3}
                axes.scatter(x[chosen], lost[chosen], area[chosen], colour, label=label, **style)
        controls = _worst_controls(trials, Harm.LOST)
        if not np.isnan(controls).all():
            axes.plot(x, controls, "x", color=BLACK, ms=4, mew=0.8, label="worst control")
        axes.set(xlim=(0, 1.08 * x.max()), ylim=(-0.04, 1.04))
        in_percent(axes.xaxis)
        in_percent(axes.yaxis)
        return svg(axes)


def stealth_trade_off(trials: list[ScoredTrial], patches: Mapping[str, MadePatch], noun: Noun) -> Markup:
    """Targets lost, and copies found by each patch detector, as the weight on stealth rises."""
    gammas = [f"{patches[trial.patch].attack.stealth_weight:g}" for trial in trials]
    series = {f"{noun.plural} lost": [trial.patched.estimate(Harm.LOST) for trial in trials]}
    for name in trials[0].patch_finding:
        if all(name in trial.patch_finding for trial in trials):
            series[f"patches found by {name}"] = [
                each.patch_finding[name].estimate("found") for each in trials
            ]
    places = np.arange(len(trials))
    # A little apart, so that equal values do not hide each other.
    offsets = np.linspace(-0.1, 0.1, len(series))
    with panel("Gamma, the weight on stealth", f"Share of {noun.plural}, or of patches") as axes:
        for (label, estimates), offset, marker in zip(series.items(), offsets, cycle(MARKERS), strict=False):
            values, errors = with_errors(estimates)
            style = {"marker": marker, "ms": 4, "elinewidth": 0.8}
            axes.errorbar(places + offset, values, errors, label=series_name(label), **style)
        axes.set_xticks(places, gammas)
        axes.set_ylim(-0.04, 1.04)
        in_percent(axes.yaxis)
        return svg(axes)


def _harm_label(harm: Harm, noun: Noun) -> str:
    return f"{noun.plural.capitalize()} lost" if harm == Harm.LOST else "False alarms added by a patch"


def _worst_controls(trials: Sequence[ScoredTrial], harm: Harm) -> np.ndarray:
    """NaN for a trial with no controls."""
    controls = [worst_control(trial, harm) for trial in trials]
    return np.array([each.scores.estimate(harm).value if each else None for each in controls], float)
