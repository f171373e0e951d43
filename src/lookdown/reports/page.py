"""The report: one HTML file, drawn from the run folder and nothing else."""

from pathlib import Path
from typing import Any

from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.reports import comparisons, figures, groupings
from lookdown.reports.templating import templates_for
from lookdown.studies.findings import control_name, controls_of


def render_page(results: dict[str, Any], folder: Path) -> str:
    trials, patches = results["trials"], results["patches"]
    templates = templates_for(folder)
    templates.filters.update(
        trial=trials.__getitem__, control_name=control_name, worst_control=_worst_control
    )
    full_size = [trial for trial in trials if trial["representative"]]
    primary = [trial for trial in full_size if trial["primary"] and "scores" in trial]
    watched = [trial for trial in full_size if trial.get("patch_finding")]
    return templates.get_template("page.html").render(
        **results,
        remarks=results["notes"],
        figures=figures,
        comparisons=comparisons,
        min_sources=MIN_SOURCES,
        primary=primary,
        on_other_data=[trial for trial in full_size if not trial["own_data"]],
        pairings={(t["patch"], t["detector"]): t for t in full_size if t["own_data"]},
        sweeps=groupings.resizing_sweeps(trials),
        envelopes=groupings.envelopes(trials, results["study"]["evaluations"]),
        watched=watched,
        finding_means=groupings.finding_means(watched, patches),
        gamma_sweeps=groupings.gamma_sweeps(watched, patches),
        synthetic=[name for name, data in results["data"].items() if data["synthetic"]],
    )


def _worst_control(scores: dict[str, Any], harm: str) -> tuple[str, float] | None:
    harms = [(name, scores[name][harm] or 0) for name in controls_of({"scores": scores})]
    return max(harms, key=lambda each: each[1], default=None)
