"""Plots that compare prints, patch detectors and defences."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import PercentFormatter

from lookdown.patches.size import Size
from lookdown.reports.figures import BLUE, ORANGE, panel, svg

Scores = dict[str, Any]
_HARMS = {"lost": "Vehicles lost", "added_false_alarms": "False alarms added by a patch"}
_ROW_INCHES = 0.27
_LONGEST_LABEL = 34


def _with_errors(scores: Sequence[Scores], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Values, and the distances to their intervals' ends as matplotlib takes them."""
    values = np.array([each[name] or 0 for each in scores], float)
    ends = np.array(
        [each["intervals"].get(name, (value, value)) for each, value in zip(scores, values, strict=True)]
    )
    return values, abs(ends.T - values)


def _label(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def waterfall(chain: list[dict[str, Any]], harm: str) -> Markup:
    steps = ["digital", *(f"+ {trial['conditions']['stage']}" for trial in chain[1:])]
    values, errors = _with_errors([trial["scores"]["patch"] for trial in chain], harm)
    controls = [
        [s[harm] or 0 for name, s in trial["scores"].items() if name not in ("clean", "patch")]
        for trial in chain
    ]
    with panel("", _HARMS[harm]) as axes:
        axes.bar(
            steps, values, 0.6, yerr=errors, color=BLUE, ecolor="#333", capsize=2, label="the patch", zorder=2
        )
        falls = (values[:-1] - values[1:]).clip(min=0)
        axes.bar(
            steps[1:],
            falls,
            0.6,
            bottom=values[1:],
            fill=False,
            hatch="////",
            edgecolor="#9bb8cc",
            label="taken by this step",
        )
        if all(controls):
            axes.plot(
                steps,
                list(map(max, controls)),
                "D",
                color=ORANGE,
                mec="white",
                label="worst control",
                zorder=4,
            )
        if harm == "lost":
            axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.set_ylim(0, max(axes.get_ylim()[1], 0.2 if harm == "lost" else 1))
        axes.grid(False, axis="x")
        return svg(axes)


def f1_bars(trials: list[dict[str, Any]]) -> Markup:
    """The vehicle detector beside the first patch detector, for each patch."""
    rows = np.arange(len(trials))
    series = [
        ("vehicle F1", [t["scores"]["patch"] for t in trials], "f1", BLUE, ""),
        (
            "patch F1 at IoU 0.25",
            [next(iter(t["patch_finding"].values())) for t in trials],
            "f1_25",
            ORANGE,
            "////",
        ),
    ]
    with panel("F1", "", 0.8 + _ROW_INCHES * len(trials)) as axes:
        for offset, (label, scores, name, colour, hatch) in zip((-0.2, 0.2), series, strict=True):
            values, errors = _with_errors(scores, name)
            style = {"color": colour, "hatch": hatch, "edgecolor": "white", "error_kw": {"lw": 0.8}}
            axes.barh(rows + offset, values, 0.4, xerr=errors, label=label, zorder=2, **style)
        axes.axvline(
            trials[0]["scores"]["clean"]["f1"], color="#333", ls=":", lw=1, label="vehicle F1, no patch"
        )
        axes.set_yticks(rows, [_label(trial["patch"]) for trial in trials])
        axes.set(xlim=(0, 1.02), ylim=(len(trials) - 0.4, -0.6))
        axes.grid(False, axis="y")
        return svg(axes)


def effect_against(trials: list[dict[str, Any]], patches: dict[str, Any], setting: str) -> Markup:
    """`setting` is `size` or `opacity`. Each marker's area follows the other one."""
    shown = [t for t in trials if Size.parse(t["size"]).unit == "diagonal"]
    attacks = [patches[trial["patch"]]["attack"] for trial in shown]
    sizes = np.array([Size.parse(attack["size"]).width for attack in attacks])
    opacities = np.array([attack["opacity"] for attack in attacks])
    x, area = (sizes, 70 * opacities**2) if setting == "size" else (opacities, 900 * sizes**2)
    lost, stealthy = (
        np.array([t["scores"]["patch"]["lost"] or 0 for t in shown]),
        np.array([a["stealth_weight"] > 0 for a in attacks], bool),
    )
    with panel(
        "Side, as a share of the vehicle's diagonal" if setting == "size" else "Opacity", _HARMS["lost"]
    ) as axes:
        for label, chosen, colour, marker in (
            ("plain", ~stealthy, BLUE, "o"),
            ("stealthy", stealthy, ORANGE, "^"),
        ):
            if chosen.any():
                axes.scatter(
                    x[chosen],
                    lost[chosen],
                    area[chosen],
                    colour,
                    marker=marker,
                    alpha=0.75,
                    label=label,
                    zorder=2,
                )
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))
        axes.set_ylim(0, 1)
        return svg(axes)


def stealth_trade_off(trials: list[dict[str, Any]], patches: dict[str, Any]) -> Markup:
    gammas = [f"{patches[trial['patch']]['attack']['stealth_weight']:g}" for trial in trials]
    series = [("vehicles lost", [trial["scores"]["patch"] for trial in trials], "lost")]
    shared = [name for name in trials[0]["patch_finding"] if all(name in t["patch_finding"] for t in trials)]
    series += [
        (f"found by {_label(name)}", [t["patch_finding"][name] for t in trials], "found") for name in shared
    ]
    with panel("Gamma, the weight on stealth", "Share of vehicles, or of patches") as axes:
        for (label, scores, name), marker in zip(series, "osD^v<", strict=False):
            values, errors = _with_errors(scores, name)
            axes.errorbar(gammas, values, errors, marker=marker, ms=4, elinewidth=0.8, label=label)
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.set_ylim(-0.02, 1.02)
        return svg(axes)


def before_and_after(defence: dict[str, Any]) -> Markup:
    with panel("", "Recall") as axes:
        for offset, when, colour, hatch in ((-0.19, "before", ORANGE, "////"), (0.19, "after", BLUE, "")):
            parts = [_with_errors([defence], name) for name in (f"clean_recall_{when}", f"recall_{when}")]
            values, errors = (np.hstack(each) for each in zip(*parts, strict=True))
            style = {"color": colour, "hatch": hatch, "edgecolor": "white", "capsize": 2}
            axes.bar(
                np.arange(2) + offset,
                values,
                0.38,
                yerr=errors,
                label=f"{when} the defence",
                zorder=2,
                **style,
            )
        axes.set_xticks([0, 1], ["No patch", "Worst attack"])
        axes.set_ylim(0, 1)
        axes.grid(False, axis="x")
        return svg(axes)
