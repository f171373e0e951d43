"""Choosing a trial's controls. The solid colours are those that do most harm on validation scenes."""

import contextlib
from collections.abc import Sequence

from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.physics.conditions import OWN_RESOLUTION
from lookdown.physics.filming import TooFine
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.plan import PlannedTrial
from lookdown.studies.ranking import colour_scores, worst_colours
from lookdown.units import Range


def control_names(trial: PlannedTrial, planned: Sequence[PlannedTrial], builder: PatchBuilder) -> list[str]:
    """The controls of the trial's evaluation, with `colour` replaced by the worst colours."""
    study = builder.study
    controls = study.evaluations[trial.evaluation].controls
    names: list[str] = [name for name in controls if name != "colour"]
    if "colour" not in controls:
        return names
    like = _treatment_to_choose_on(trial, planned, builder)
    assert like.patch is not None
    setup = builder.inputs.setups[trial.detector]
    tried = colour_scores(builder.attacker, setup, like.patch.placement, study.seed, like.conditions)
    return names + worst_colours(tried, study.minimums)


def _treatment_to_choose_on(
    trial: PlannedTrial, planned: Sequence[PlannedTrial], builder: PatchBuilder
) -> Treatment:
    """The trial's own if the detector's validation scenes allow it: they may be coarser than the trial's."""
    setup = builder.inputs.setups[trial.detector]
    evaluation = builder.study.evaluations[trial.evaluation]
    if trial.conditions and evaluation.of_prints:
        # Trying every colour anew at each range and stage of a sweep would cost more than the sweep.
        for like in planned:
            if like.conditions and _same_print(like, trial):
                own = evaluation.conditions or builder.study.patches[like.patch].conditions
                with contextlib.suppress(LookdownError):
                    return _laid(like, setup, builder, own.range if own else OWN_RESOLUTION)
    try:
        return _laid(trial, setup, builder)
    except TooFine:
        return _laid(trial, setup, builder, OWN_RESOLUTION)


def _same_print(one: PlannedTrial, other: PlannedTrial) -> bool:
    return (one.evaluation, one.placement, one.size) == (other.evaluation, other.placement, other.size)


def _laid(
    trial: PlannedTrial, setup: EvaluationSetup, builder: PatchBuilder, at_range: Range | None = None
) -> Treatment:
    """Raises if it cannot be laid. With `at_range`, it goes through the whole camera from there."""
    conditions = trial.conditions
    if conditions and at_range:
        conditions = conditions.but(range=at_range, stage="camera")
    kind = "ground" if trial.placement == "wall" else trial.placement
    patch = builder.patches[trial.patch].patch.laid(size=trial.size, kind=kind)
    treatment = Treatment(patch, conditions=conditions)
    patch.placement.check(setup.part("validation", conditions).scenes)
    if at_range:
        setup.patched_share("train", treatment)
    return treatment
