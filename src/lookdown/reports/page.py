"""The report: one HTML file, drawn from the run folder and nothing else."""

import base64
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lookdown.errors import LookdownError
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.progress import duration
from lookdown.reports import figures

Trial = dict[str, Any]


def render_page(results: dict[str, Any], folder: Path) -> str:
    def embedded(name: str) -> str:
        kind = "png" if name.endswith(".png") else "jpeg"
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise LookdownError(
                f"{folder / name} is missing. Run the command that made {folder} again."
            ) from error
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

    environment = Environment(
        loader=PackageLoader("lookdown.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(embedded=embedded, duration=duration, styled=format, indented=_indented)
    trials = results["trials"]
    full_size = [trial for trial in trials if trial["representative"]]
    return environment.get_template("page.html").render(
        **results,
        figures=figures,
        min_sources=MIN_SOURCES,
        primary=[trial for trial in full_size if trial["primary"]],
        on_other_data=[trial for trial in full_size if not trial["own_data"]],
        pairings={(t["patch"], t["detector"]): t for t in full_size if t["own_data"]},
        sweeps=_sweeps(trials),
        synthetic=[name for name, data in results["data"].items() if data["synthetic"]],
    )


def _indented(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


def _sweeps(trials: list[Trial]) -> list[dict[str, Any]]:
    """Trials that differ only in one scale, smallest first."""
    sweeps: dict[tuple[str, ...], list[Trial]] = {}
    for scale, other in (("patch_scale", "image_scale"), ("image_scale", "patch_scale")):
        for trial in trials:
            if trial[other] == 1 and "scores" in trial:
                key = scale, *(trial[name] for name in ("evaluation", "patch", "detector", "data"))
                sweeps.setdefault(key, []).append(trial)
    return [
        {"scale": key[0], "trials": sorted(group, key=lambda trial: trial[key[0]])}
        for key, group in sweeps.items()
        if len(group) > 1
    ]
