"""`audit`, `demo` and `run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Unpack, overload

import torch

from lookdown.api.loading import opened_with
from lookdown.api.options import Options, check_options, reader_settings
from lookdown.api.reporting import Run, report
from lookdown.detectors.hardware import choose_device
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.runs.folder import open_run
from lookdown.studies.built_in import DETECTOR, audit_study, demo_study, effort_named
from lookdown.studies.plan import step_list
from lookdown.studies.records import environment
from lookdown.studies.runner import prepare, run_study
from lookdown.studies.schema import Study
from lookdown.studies.study_file import read_study


def audit(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path = "lookdown-audit",
    effort: str = "standard",
    scene_size: str = "80px",
    vehicle_size: str = "25%",
    stand_in: str | Path | None = None,
    min_lost: float | None = None,
    min_false_alarms: float | None = None,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Attack a detector, compare the patches with controls, and write the report. The same call resumes.

    A detector without gradients is attacked through a stand-in: the DETECTOR `stand_in`, or one trained here.
    """
    check_options(options, Options)
    budget, seed = effort_named(effort), options.get("seed", 0)
    opened, inference = opened_with(detector, options)
    entry = {
        "load": opened.name,
        "weights": options.get("weights"),
        "classes": options.get("detector_classes"),
        "class_map": options.get("class_map") or {},
        "threshold": options.get("threshold"),
        "tile_px": inference.tile_px,
        "batch": inference.batch,
    }
    maker: dict[str, Any] | None = None
    if stand_in:
        maker = {"load": str(stand_in), "tile_px": inference.tile_px, "batch": inference.batch}
    elif not isinstance(opened.model, Differentiable):
        maker = {"train": {"model": "dense", "steps": budget.stand_in_steps, "seed": seed}}
    study = audit_study(
        f"Patch audit of {opened.name}",
        {"path": data, **reader_settings(options)},
        entry,
        budget,
        scene_size,
        vehicle_size,
        seed,
        maker,
        min_lost=min_lost,
        min_false_alarms=min_false_alarms,
        tuned=tuned,
    )
    return _carry_out(study, Path(out), opened.device, {DETECTOR: opened})


def demo(
    *, out: str | Path = "lookdown-demo", effort: str = "standard", seed: int = 0, device: str | None = None
) -> Run:
    """Train a small detector on the synthetic desert site and audit it. Nothing is downloaded."""
    return _carry_out(demo_study(effort, seed), Path(out), choose_device(device), {})


@overload
def run(study: str | Path, *, dry_run: Literal[False] = False, **settings: Any) -> Run: ...
@overload
def run(study: str | Path, *, dry_run: Literal[True], **settings: Any) -> list[str]: ...
def run(  # type: ignore[misc]
    study: str | Path,
    *,
    out: str | Path | None = None,
    path: Mapping[str, str | Path] | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    device: str | None = None,
    dry_run: bool = False,
) -> Run | list[str]:
    """Run a study file; running it again redoes only what changed. A dry run returns its steps.

    `path` moves a data set or a loaded detector, by name. `set` replaces values, by dotted key.
    """
    declared = read_study(Path(study), path, {**(set or {}), **({} if seed is None else {"seed": seed})})
    if dry_run:
        return step_list(declared)
    return _carry_out(declared, Path(out or f"lookdown-{Path(study).stem}"), choose_device(device), {})


def _carry_out(study: Study, out: Path, device: torch.device, opened: Mapping[str, OpenDetector]) -> Run:
    materials = prepare(study, out, device, opened)
    with open_run(out, environment(device)) as folder:
        run_study(materials, folder)
        return report(out)
