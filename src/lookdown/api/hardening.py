"""`harden`."""

from pathlib import Path
from typing import Any, Unpack

import torch

from lookdown.api.options import asks_for_a_camera, conditions_of
from lookdown.api.reporting import Run
from lookdown.api.study_running import carry_out, prepared
from lookdown.api.subjects import StandIns, open_subject
from lookdown.detectors import exporting
from lookdown.detectors.card import CARD, DetectorCard
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.defended.publishing import copy_detector
from lookdown.evaluation.first_look import require_clean_detections
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.options import DefenceName, Options, check_options
from lookdown.runs.atomic import remove
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.built_in.hardening import DEFENDED, hardening_study
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.effort import Effort, effort_of
from lookdown.studies.paths import file_name
from lookdown.units import Size

EXPORT = "export"


def harden(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path,
    defence: DefenceName = "finetune",
    size: str = "25%",
    effort: Effort | str | Path = "standard",
    rounds: int | None = None,
    steps: int | None = None,
    stand_in: StandIns = None,
    export: bool = False,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Train a defence and attack it again. `out` becomes a DETECTOR, and holds the report.

    `defence` is `finetune`, `guard` or `smoothing`. With a `camera`, it is made and tested against prints.
    `export` also writes files that run without lookdown. The same call resumes.
    """
    check_options(options, Options)
    budget = effort_of(effort)
    folder = Path(out)
    printed = asks_for_a_camera(options)
    needs_resolution = printed or Size(size).unit == "m"
    subject = open_subject(detector, data, stand_in, budget, options, needs_resolution)
    conditions = conditions_of(options, usual_gsd_m(subject.data.scenes)) if printed else None
    check_storable(subject.detector, folder)
    if export:
        exporting.check_exportable(subject.detector, filtered=defence != "finetune")
    table = {
        "kind": defence,
        "size": size,
        "conditions": conditions,
        "rounds": budget.rounds if rounds is None else rounds,
    }
    if steps is not None:
        table["steps"] = steps
    title = f"Hardening {file_name(subject.detector.name)}"
    # Stand-ins that are given take the detector's place in every attack.
    tables = subject.tables._replace(only_transfer=True) if stand_in else subject.tables
    study = hardening_study(title, tables, budget, table, options.get("seed", 0), tuned)
    inputs = prepared(study, folder, subject.provided)
    require_clean_detections(inputs.setups[DETECTOR], conditions)
    return carry_out(inputs, folder, then=lambda: _publish(inputs.setups[DEFENDED], folder, export))


def _publish(defended: EvaluationSetup, folder: Path, export: bool) -> None:
    """Make the run folder itself open as the defended detector."""
    made = Path(str(defended.opened.source))
    unchanged = (folder / CARD).exists() and DetectorCard.read(folder) == DetectorCard.read(made)
    copy_detector(made, folder)
    if not unchanged:
        # An export of the defence that was here before would pass for this one's.
        for stale in [*folder.glob(f"{EXPORT}/model.*"), *folder.glob(f"{EXPORT}/filter*.onnx")]:
            remove(stale)
    if export:
        sample = torch.from_numpy(defended.part("validation").scenes[0].read())
        exporting.export(defended.opened, folder / EXPORT, sample[None])
