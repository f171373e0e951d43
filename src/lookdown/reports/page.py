"""A study's report: one HTML file, drawn from the run folder and nothing else."""

from functools import partial
from pathlib import Path
from typing import Any

from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.reports import comparisons, curves, groupings, headlines
from lookdown.reports.templating import render
from lookdown.studies.findings import control_name
from lookdown.units import Size


def render_page(results: dict[str, Any], folder: Path) -> str:
    study, trials, patches = results["study"], results["trials"], results["patches"]
    full_size = [trial for trial in trials if trial["representative"]]
    primary = [trial for trial in full_size if trial["primary"] and "scores" in trial]
    watched = [trial for trial in full_size if trial.get("patch_finding")]
    minimums = {"lost": study["min_lost"], "added_false_alarms": study["min_false_alarms"]}
    context = {
        "curves": curves,
        "comparisons": comparisons,
        "headlines": headlines,
        "min_sources": MIN_SOURCES,
        "primary": primary,
        "by_diagonal": [trial for trial in primary if Size(trial["size"]).unit == "diagonal"],
        "on_other_data": [trial for trial in full_size if not trial["own_data"]],
        "pairings": {(t["patch"], t["detector"]): t for t in full_size if t["own_data"]},
        "sweeps": groupings.resizing_sweeps(trials),
        "envelopes": groupings.envelopes(trials, study["evaluations"]),
        "watched": watched,
        "finding_means": groupings.finding_means(watched, patches),
        "gamma_sweeps": groupings.gamma_sweeps(watched, patches),
        "synthetic": [name for name, data in results["data"].items() if data["synthetic"]],
    }
    return render(
        "page.html",
        folder,
        results | context,
        trial=trials.__getitem__,
        control_name=control_name,
        worst_control=groupings.worst_control,
        defence_opening=partial(headlines.defence_opening, minimums=minimums),
    )
