"""A study's report: one HTML file, drawn from the run folder and nothing else."""

from functools import partial
from pathlib import Path

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import control_name, worst_control
from lookdown.conclusions.defence import defence_opening
from lookdown.conclusions.findings import fits_few, wall_finding
from lookdown.conclusions.heights import finer_imagery_sentence
from lookdown.conclusions.stealth import unfit_patch_detectors
from lookdown.conclusions.summary import summary
from lookdown.conclusions.threat_words import treatment_label
from lookdown.conclusions.thresholds import threshold_sentence
from lookdown.conclusions.wording import size_in_words
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.reports import comparisons, curves, defence_plots, groupings, verdict_charts
from lookdown.reports.baseline_chart import baseline_chart
from lookdown.reports.envelopes import envelopes
from lookdown.reports.templating import render
from lookdown.results.study import Results
from lookdown.results.trials import Box, scored


def render_page(results: Results, folder: Path) -> str:
    """The page. It presents what the results and the `conclusions` package say, and decides nothing."""
    basis = Basis(results.study.minimums, results.noun, results.patches)
    representative = [trial for trial in results.trials if trial.representative]
    primary = [trial for trial in scored(representative) if trial.primary]
    watched = [trial for trial in scored(representative) if trial.patch_finding]
    context = {
        **dict(results),
        "noun": results.noun,
        "curves": curves,
        "comparisons": comparisons,
        "defence_plots": defence_plots,
        "charts": verdict_charts,
        "height_sweeps": groupings.height_sweeps(results),
        "min_sources": MIN_SOURCES,
        "summary": summary(results.trials),
        "defence_openings": {name: defence_opening(each, basis) for name, each in results.defences.items()},
        "scored": scored(results.trials),
        "primary": primary,
        "by_diagonal": [trial for trial in primary if trial.size.unit == "diagonal"],
        "on_other_data": [trial for trial in representative if not trial.own_data],
        "pairings": {(trial.patch, trial.detector): trial for trial in representative if trial.own_data},
        "sweeps": groupings.resizing_sweeps(scored(results.trials)),
        "envelopes": envelopes(results),
        "watched": watched,
        "patch_finders": list(dict.fromkeys(name for trial in watched for name in trial.patch_finding)),
        "unfit_finders": unfit_patch_detectors(watched),
        "finding_means": groupings.finding_means(watched, results.patches),
        "gamma_sweeps": groupings.gamma_sweeps(watched, results.patches),
        "synthetic": [name for name, data in results.data.items() if data.synthetic],
    }
    return render(
        "page.html",
        folder,
        context,
        trial=results.trials.__getitem__,
        control_name=partial(control_name, noun=results.noun),
        worst_control=worst_control,
        wall_finding=partial(wall_finding, basis=basis),
        fits_few=fits_few,
        outline=_outline,
        baseline_chart=baseline_chart,
        size_in_words=size_in_words,
        treatment_label=partial(treatment_label, noun=results.noun),
        threshold_sentence=partial(threshold_sentence, noun=results.noun),
        finer_imagery=finer_imagery_sentence,
    )


def _outline(box: Box) -> str:
    """An upright or oriented box, as part of an SVG path."""
    if len(box) == 4:
        left, top, right, bottom = box
        return f"M{left} {top}H{right}V{bottom}H{left}Z"
    return f"M{' '.join(map(str, box))}Z"
