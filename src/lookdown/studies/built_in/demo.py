"""The demo: an audit of a small detector that is trained on the synthetic site."""

import math
import re

from lookdown.evaluation.setup import EvaluationSetup
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.studies.built_in.audit import Audit, audit_study
from lookdown.studies.built_in.subject import Subject, trained_stand_ins
from lookdown.studies.effort import Effort
from lookdown.studies.schema import Study
from lookdown.units import Size

_SIDE_PX = 160
_LADDER = (0.3, 0.5, 0.7)
"""The usual ladder's smallest print does nothing here, so this one reaches higher instead."""
_SITE = re.compile(r"demo:(\d+)")


def site_name(effort: Effort) -> str:
    """The demo's site as a DATA that `audit` and `harden` take. The number is that of its images."""
    return f"demo:{effort.demo_images}"


def site_table(data: object) -> Json | None:
    """A study's data table, if DATA names the demo's site."""
    match = _SITE.fullmatch(str(data))
    return {"synthetic": {"count": int(match[1]), "side_px": _SIDE_PX}} if match else None


def demo_audit(effort: Effort, seed: int) -> Audit:
    """The audit that `demo` runs."""
    site = site_table(site_name(effort))
    assert site is not None
    training = {"model": "dense", "start": "scratch", "steps": effort.demo_training_steps, "seed": seed}
    effort = _lighter(effort)
    return Audit(
        title="Demo: a small detector on the synthetic desert site",
        subject=Subject(
            site | {"merge_classes": True},
            {"train": training, "with_paint": True},
            trained_stand_ins(effort, seed),
        ),
        effort=effort,
        conditions=Conditions(),
        scene_size=Size("50px"),
        vehicle_size=Size("25%"),
        print_size=None,
        seed=seed,
    )


def demo_study(audit: Audit, setup: EvaluationSetup) -> Study:
    """An audit's study, less its stealthy print: the patch detectors to judge one take minutes to train."""
    study = audit_study(audit, setup)
    patches = {name: patch for name, patch in study.patches.items() if not patch.patch_detectors}
    evaluations = {
        name: evaluation.model_copy(
            update={
                "patches": [each for each in study.patches_named(evaluation.patches) if each in patches],
                "patch_detectors": [],
            }
        )
        for name, evaluation in study.evaluations.items()
    }
    sections = [section for section in study.sections if section != "patch-detection"]
    return study.model_copy(
        update={"patches": patches, "patch_detectors": {}, "evaluations": evaluations, "sections": sections}
    )


def _lighter(effort: Effort) -> Effort:
    """The site is plain and small, so attacks and the stand-in need a part of their usual budget."""
    changes = {
        "search_steps": math.ceil(effort.search_steps / 2),
        "scene_steps": math.ceil(effort.scene_steps / 8),
        "training_steps": math.ceil(effort.training_steps / 4),
        "validation_images": math.ceil(effort.validation_images / 2),
        "sweep_images": effort.sweep_images and math.ceil(effort.sweep_images / 4),
        "passes": math.ceil(effort.passes / 2),
        "best_frame_steps": 0,
        "stand_ins": effort.stand_ins[:1],
        "ladder": _LADDER if effort.ladder == Effort().ladder else effort.ladder,
    }
    return effort.model_copy(update=changes)
