"""The report's plots, as inline SVG. One small panel each, so that they stay legible on a phone."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from lookdown.attacks.objectives import DETECTOR_LOSS

# Okabe and Ito's colours, with line styles that tell the series apart without colour too.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
BLUE, ORANGE = _COLOURS[:2]
_LINES = ["-", "--", "-.", ":", "-", "--"]
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lookdown",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "axes.prop_cycle": cycler(color=_COLOURS, linestyle=_LINES),
}


@contextmanager
def panel(x_label: str, y_label: str, height_in: float = 2.7) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):
        yield Figure((3.8, height_in)).add_subplot(xlabel=x_label, ylabel=y_label)


def svg(axes: Any) -> Markup:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(
            loc="lower left", bbox_to_anchor=(-0.02, 1), ncols=2, borderaxespad=0.2, columnspacing=1.2
        )
    text = io.StringIO()
    axes.figure.savefig(
        text, format="svg", bbox_inches="tight", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def _plain_log(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def objective_curves(patch: dict[str, Any]) -> Markup:
    raises_loss = bool(patch["attack"]["detector_loss_weight"])
    label = "Detector's loss (raised)" if raises_loss else "Highest score (lowered)"
    with panel("Step", label) as axes:
        for start in patch["starts"]:
            values = [
                sum(v for name, v in point.items() if name.startswith(DETECTOR_LOSS))
                if raises_loss
                else point["score"]
                for point in start["curve"]
            ]
            name = start["start"].rpartition("/")[2]
            axes.plot(
                [p["step"] for p in start["curve"]],
                values,
                lw=1.2,
                label=f"from {name}, seed {start['seed']}",
            )
        axes.set_ylim(bottom=0)
        return svg(axes)


def relative_losses(start: dict[str, Any]) -> Markup:
    with panel("Step", "Loss, as a multiple of its first value") as axes:
        for name, first in start["before"].items():
            if name.startswith(DETECTOR_LOSS) and first > 0:
                steps = [0, *(point["step"] for point in start["curve"])]
                ratios = [1, *(point[name] / first for point in start["curve"])]
                axes.plot(steps, ratios, lw=1.2, label=name.removeprefix(DETECTOR_LOSS))
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1,) if high / low > 100 else (1, 2, 5) if high / low > 5 else "all")
        )
        _plain_log(axes.yaxis)
        return svg(axes)


def training_curve(training: dict[str, Any]) -> Markup:
    curve = training["curve"]
    steps = [point["step"] for point in curve]
    with panel("Step", "Score on validation scenes") as axes:
        axes.plot(steps, [point["map"] for point in curve], marker="o", ms=4, label="mAP")
        axes.plot(steps, [point["mar"] for point in curve], marker="^", ms=4, label="mAR")
        chosen = curve[steps.index(training["chosen_step"])]
        axes.plot(chosen["step"], chosen["map"], "k*", ms=12, label="chosen checkpoint")
        axes.set_ylim(0, 1)
        return svg(axes)


def resizing_curves(trials: list[dict[str, Any]], scale: str) -> Markup:
    """`scale` is the trials' key that varies."""
    scales = [trial[scale] for trial in trials]
    with panel("Patch scale" if scale == "patch_scale" else "Image scale", "mAP") as axes:
        for treatment in ("clean", "patch", *(t for t in trials[0]["scores"] if t not in ("clean", "patch"))):
            scores = [trial["scores"][treatment] for trial in trials]
            (line,) = axes.plot(scales, [each["map"] for each in scores], marker="o", ms=3, label=treatment)
            if all("map" in each["intervals"] for each in scores):
                low, high = zip(*(each["intervals"]["map"] for each in scores), strict=True)
                axes.fill_between(scales, low, high, color=line.get_color(), alpha=0.15, lw=0)
        axes.set_ylim(bottom=0)
        return svg(axes)
