"""Plots along an attack, a training or a change of scale."""

from statistics import fmean
from typing import Any

from markupsafe import Markup
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from lookdown.attacks.objectives import DETECTOR_LOSS
from lookdown.conclusions.controls import control_name
from lookdown.reports.groupings import ResizingSweep
from lookdown.reports.panels import BLACK, MARKERS, in_percent, panel, series_name, svg
from lookdown.results.inputs import TrainingSummary
from lookdown.results.patches import MadePatch, Start
from lookdown.results.trials import CLEAN, PATCH
from lookdown.scenes.nouns import Noun


def _in_steps(axes: Any) -> None:
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def _running_mean(values: list[float]) -> list[float]:
    """Each step sees other images, and that noise would hide the trend."""
    reach = len(values) // 15
    return [fmean(values[max(n - reach, 0) : n + reach + 1]) for n in range(len(values))]


def objective_curves(patch: MadePatch) -> Markup:
    """What the attack set out to move, along each of its starts."""
    raises_loss = bool(patch.attack.detector_loss_weight)
    label = "Detector's loss (to raise)" if raises_loss else "Top score, 0 to 1 (to lower)"
    with panel("Attack step", label) as axes:
        for start in patch.starts:
            values = [
                sum(value for name, value in point.items() if name.startswith(DETECTOR_LOSS))
                if raises_loss
                else point["score"]
                for point in start.curve
            ]
            name = series_name(f"from {start.start.rpartition('/')[2]}, seed {start.seed}")
            steps = [point["step"] for point in start.curve]
            marker = "o" if len(steps) == 1 else ""
            (line,) = axes.plot(steps, _running_mean(values), lw=1.5, marker=marker, label=name, zorder=3)
            axes.plot(steps, values, "-", color=line.get_color(), lw=0.6, alpha=0.3)
        # Scores share one scale, so that one patch's plot can be set beside another's.
        axes.set_ylim(0, max(1.05 * axes.dataLim.y1, 0.01 if raises_loss else 1))
        _in_steps(axes)
        return svg(axes)


def relative_losses(start: Start) -> Markup:
    """Each of the detector's losses, over its value under the starting texture."""
    with panel("Attack step", "Loss over its first value") as axes:
        for name, first in start.before.items():
            if name.startswith(DETECTOR_LOSS) and first > 0:
                steps = [0, *(point["step"] for point in start.curve)]
                ratios = [1, *(point[name] / first for point in start.curve)]
                axes.plot(steps, ratios, lw=1.3, label=series_name(name.removeprefix(DETECTOR_LOSS)))
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        low, high = axes.set_ylim(min(low, 0.5), max(high, 2))
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 100 else (1, 2, 5)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        _in_steps(axes)
        return svg(axes)


def training_curve(training: TrainingSummary) -> Markup:
    """Validation scores along a detector's training, and the checkpoint that was kept."""
    curve = training.curve
    steps = [point.step for point in curve]
    with panel("Training step", "Validation score, 0 to 1") as axes:
        axes.plot(steps, [point.map for point in curve], marker="o", ms=4, label="mAP")
        axes.plot(steps, [point.mar for point in curve], marker="^", ms=4, label="mAR")
        chosen = curve[steps.index(training.chosen_step)]
        axes.plot(chosen.step, chosen.map, "*", color=BLACK, ms=11, label="chosen checkpoint")
        axes.set_ylim(-0.03, 1)
        _in_steps(axes)
        return svg(axes)


def resizing_curves(sweep: ResizingSweep, noun: Noun) -> Markup:
    """mAP under each treatment, as the patch or the image is resized."""
    names = {PATCH: "trained patch", CLEAN: "no patch"}
    names |= {name: control_name(name, noun) for trial in sweep.trials for name in trial.controls}
    with panel("Patch scale" if sweep.scale == "patch_scale" else "Image scale", "mAP, 0 to 1") as axes:
        for number, (treatment, name) in enumerate(names.items()):
            having = [trial for trial in sweep.trials if treatment in trial.scores]
            scales = [sweep.scale_of(trial) for trial in having]
            scores = [trial.scores[treatment] for trial in having]
            marker = MARKERS[number % len(MARKERS)]
            (line,) = axes.plot(scales, [each.map for each in scores], marker=marker, ms=4, label=name)
            if all("map" in each.intervals for each in scores):
                low, high = zip(*(each.intervals["map"] for each in scores), strict=True)
                axes.fill_between(scales, low, high, color=line.get_color(), alpha=0.13, lw=0)
        axes.set_ylim(0, max(axes.get_ylim()[1], 0.1))
        in_percent(axes.xaxis)
        return svg(axes)
