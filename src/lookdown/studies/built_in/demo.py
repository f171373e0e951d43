"""The demo: an audit of a small detector that is trained on the synthetic site."""

from lookdown.physics.conditions import Conditions
from lookdown.studies.built_in.audit import Audit
from lookdown.studies.built_in.subject import Subject, trained_stand_ins
from lookdown.studies.effort import Effort
from lookdown.units import Size

_SIDE_PX = 160


def demo_audit(effort: Effort, seed: int) -> Audit:
    """The audit that `demo` runs."""
    site = {"synthetic": {"count": effort.demo_images, "side_px": _SIDE_PX}, "merge_classes": True}
    training = {"model": "dense", "start": "scratch", "steps": effort.demo_training_steps, "seed": seed}
    # The site is plain, so its stand-in and its patch detectors learn sooner.
    lighter = {"training_steps": max(effort.training_steps // 2, 1), "stand_ins": effort.stand_ins[:1]}
    effort = effort.model_copy(update=lighter)
    return Audit(
        title="Demo: a small detector on the synthetic desert site",
        subject=Subject(site, {"train": training}, trained_stand_ins(effort, seed)),
        effort=effort,
        conditions=Conditions(),
        scene_size=Size("50px"),
        vehicle_size=Size("25%"),
        print_size=None,
        seed=seed,
    )
