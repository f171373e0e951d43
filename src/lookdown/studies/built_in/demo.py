"""The demo as a study: an audit of a small detector that is trained on the synthetic site."""

from lookdown.physics.conditions import Conditions
from lookdown.studies.built_in.audit import Audit, audit_study
from lookdown.studies.built_in.subject import Subject
from lookdown.studies.effort import Effort
from lookdown.studies.schema import Study
from lookdown.units import Size

_SIDE_PX = 160


def demo_study(effort: Effort, seed: int) -> Study:
    """The study that `demo` runs."""
    site = {"synthetic": {"count": effort.demo_images, "side_px": _SIDE_PX}, "merge_classes": True}
    training = {"model": "dense", "start": "scratch", "steps": effort.demo_training_steps, "seed": seed}
    # Patches stand out on the plain site, so their detectors learn sooner.
    effort = effort.model_copy(update={"training_steps": max(effort.training_steps // 2, 1)})
    return audit_study(
        Audit(
            title="Demo: a small detector on the synthetic desert site",
            subject=Subject(site, {"train": training}),
            effort=effort,
            conditions=Conditions(),
            scene_size=Size("50px"),
            vehicle_size=Size("25%"),
            print_size=Size("1.22m"),
            seed=seed,
        )
    )
