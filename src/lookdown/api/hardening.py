"""`harden`."""

import math
from pathlib import Path
from typing import Any, Unpack

import torch

from lookdown.api.audited import FinishedAudit
from lookdown.api.options import asks_for_a_camera, conditions_of
from lookdown.api.reporting import Run
from lookdown.api.study_running import carry_out, prepared
from lookdown.api.subjects import StandIns, open_subject
from lookdown.defences.settings import Defence
from lookdown.detectors import exporting
from lookdown.detectors.card import CARD, DetectorCard
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.defended.publishing import copy_detector
from lookdown.errors import LookdownError
from lookdown.evaluation.first_look import require_clean_detections
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.options import DefenceName, EffortName, Options, check_options
from lookdown.records import Json
from lookdown.runs.atomic import remove, write_json
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.built_in.hardening import DEFENDED, hardening_study
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.effort import Effort, effort_of
from lookdown.studies.paths import file_name
from lookdown.units import Size
from lookdown.validation import checked

EXPORT = "export"
THRESHOLD_FILE = "threshold.json"
_SHORT_ATTACKS_A_SEARCH = 8
"""The attacks that a defence trains against are many, so each gets this part of a search's steps."""


def harden(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path,
    audit: str | Path | None = None,
    defence: DefenceName = "finetune",
    size: str | None = None,
    effort: EffortName | Effort | Path = "standard",
    rounds: int | None = None,
    steps: int | None = None,
    stand_in: StandIns = None,
    export: bool = False,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Train a defence and attack it again. `out` becomes a DETECTOR, and holds the report.

    `defence` is `finetune`, `guard` or `smoothing`. With the folder of an `audit`, it is made and tested
    against that audit's ladder of prints. Otherwise it is against patches of one `size`, 25% by default,
    which are prints if there is a `camera`. `export` also writes files that run without lookdown.
    The same call resumes.
    """
    check_options(options, Options)
    budget = effort_of(effort)
    folder = Path(out)
    given_size = Size(size) if size else None
    audited = _finished_audit(Path(audit), folder) if audit else None
    in_metres = bool(audited or asks_for_a_camera(options) or (given_size and given_size.in_metres))
    subject = open_subject(detector, data, stand_in, budget, options, needs_resolution=in_metres)
    check_storable(subject.detector, folder)
    if export:
        exporting.check_exportable(subject.detector, filtered=defence != "finetune")
    plan = checked(
        Defence,
        kind=defence,
        rounds=budget.rounds if rounds is None else rounds,
        steps=steps,
        attack_steps=math.ceil(budget.search_steps / _SHORT_ATTACKS_A_SEARCH),
        seed=options.get("seed", 0),
        **_threat(given_size, audited, subject.data, options),
    )
    # Stand-ins that are given take the detector's place in every attack.
    tables = subject.tables._replace(only_transfer=True) if stand_in else subject.tables
    title = f"Hardening {file_name(subject.detector.name)}"
    strips = audited.harmful_strips() if audited else None
    study = hardening_study(title, tables, _for_testing(budget, audited), plan, tuned, strips)
    inputs = prepared(study, folder, subject.provided)
    if audited:
        audited.check_is_of(inputs.setups[DETECTOR])
    require_clean_detections(inputs.setups[DETECTOR], plan.conditions)
    return carry_out(
        inputs,
        folder,
        then=lambda: _publish(inputs.setups[DEFENDED], folder, export),
        also_in=[audited.folder] if audited else [],
    )


def _finished_audit(audit: Path, out: Path) -> FinishedAudit:
    audited = FinishedAudit(audit)
    if out.resolve() == audit.resolve():
        raise LookdownError(f"--out {out} would replace the audit's results. Give another folder.")
    return audited


def _threat(size: Size | None, audited: FinishedAudit | None, data: Dataset, options: Options) -> Json:
    """The fields of a `Defence` that say which patches it is meant for."""
    if audited:
        return {
            "size": size or audited.worrying_size,
            "ladder": audited.ladder(also=size),
            "conditions": audited.conditions(options),
        }
    if asks_for_a_camera(options):
        return {"size": size, "conditions": conditions_of(options, usual_gsd_m(data.scenes))}
    return {"size": size}


def _for_testing(budget: Effort, audited: FinishedAudit | None) -> Effort:
    """A shorter search after the defence than the audit made before it would flatter the defence."""
    if audited is None:
        return budget
    return budget.model_copy(update={"search_steps": max(budget.search_steps, audited.search_steps)})


def _publish(defended: EvaluationSetup, folder: Path, export: bool) -> None:
    """Make the run folder itself open as the defended detector."""
    made = Path(str(defended.opened.source))
    unchanged = (folder / CARD).exists() and DetectorCard.read(folder) == DetectorCard.read(made)
    copy_detector(made, folder)
    if not unchanged:
        # An export of the defence that was here before would pass for this one's.
        for pattern in ("model.*", "filter*.onnx", THRESHOLD_FILE):
            for stale in (folder / EXPORT).glob(pattern):
                remove(stale)
    if export:
        sample = torch.from_numpy(defended.part("validation").scenes[0].read())
        exporting.export(defended.opened, folder / EXPORT, sample[None])
        # Most formats of weights have no place for it, and at the old one the defence's figures do not hold.
        write_json(folder / EXPORT / THRESHOLD_FILE, {"threshold": defended.threshold})
