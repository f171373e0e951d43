"""The demo: an audit of a small detector that is trained on the synthetic site."""

import re

from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.studies.built_in.audit import Audit
from lookdown.studies.built_in.subject import Subject, trained_stand_ins
from lookdown.studies.effort import Effort
from lookdown.units import Size

_SIDE_PX = 160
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
    # The site is plain, so its stand-in and its patch detectors learn sooner.
    lighter = {"training_steps": max(effort.training_steps // 2, 1), "stand_ins": effort.stand_ins[:1]}
    effort = effort.model_copy(update=lighter)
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
