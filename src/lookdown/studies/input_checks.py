"""Checks of a study against its opened data and detectors, so that nothing stops it half way."""

from pathlib import Path

from lookdown.attacks.settings import NAMED_STARTS, check_placement
from lookdown.defences.filtering import guard_of
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.protocols import Differentiable
from lookdown.detectors.tuning import tunable_copy
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.passes.planning import require_flight
from lookdown.passes.tracker import require_tracker
from lookdown.patches.patch import read_picture
from lookdown.physics.conditions import Conditions
from lookdown.scenes.scene import Scene
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.plan import planned_trials
from lookdown.studies.schema import PATCH_START, Hardening, Study


def check_inputs(inputs: StudyInputs) -> None:
    """All that can be checked before anything is trained."""
    for entry in inputs.study.detectors.values():
        if entry.harden:
            _check_defence(inputs, entry.harden)
    check_patches(inputs)
    _check_media(inputs.study)
    _check_passes(inputs)


def check_patches(inputs: StudyInputs) -> None:
    """`check_patch`, for every patch."""
    for name in inputs.study.patches:
        check_patch(inputs, name)


def check_patch(inputs: StudyInputs, name: str) -> None:
    """The patch has gradients to follow, starts that can be read, and room in the scenes."""
    patch = inputs.study.patches[name]
    if not patch.file:
        _check_gradients(inputs, name)
    # Another size of a patch may turn out not to fit, and is then marked as not run.
    if not patch.start.startswith(PATCH_START):
        check_room(inputs, name)
    for start in set(patch.every_start) - {*NAMED_STARTS, "colour"}:
        if not start.startswith(PATCH_START):
            read_picture(Path(start))
    _check_guards(inputs, name)


def check_room(inputs: StudyInputs, name: str) -> None:
    """Raises if the patch of that name does not fit the scenes that it is made or scored on."""
    patch = inputs.study.patches[name]

    def scenes(setup: EvaluationSetup, part: str) -> list[Scene]:
        # Without labels, the targets are known only once the run has begun.
        chosen = setup.part if setup.run else setup.part_as_read
        return chosen(part, patch.conditions).scenes

    for maker in inputs.study.makers_of(name):
        check_placement(patch, scenes(inputs.setups[maker], "train"))
    setup = inputs.setups[patch.detector]
    at_full_size = patch.model_copy(update={"scale_range": (1, 1)})
    check_placement(at_full_size, scenes(setup, "validation") + scenes(setup, "test"))


def _check_gradients(inputs: StudyInputs, patch: str) -> None:
    detector = inputs.study.patches[patch].detector
    for maker in inputs.study.makers_of(patch):
        opened = inputs.setups[maker].opened
        if isinstance(opened.model, Differentiable):
            continue
        if maker == detector:
            fix = f'Give detectors.{detector} a stand_in = "NAME" of a detector that does.'
        else:
            fix = "Give a stand-in that does, such as the .pt that it was exported from."
        raise LookdownError(
            f"{opened.name} gives no gradients, so the patch {patch} cannot be made on it. {fix}"
        )


def _check_guards(inputs: StudyInputs, name: str) -> None:
    study = inputs.study
    for each in set(study.patches[name].patch_detectors) - set(study.patch_detectors):
        if not study.detectors[each].harden and guard_of(inputs.setups[each].opened) is None:
            raise LookdownError(f"patches.{name}.patch_detectors: {each} is a detector with no guard.")


def _check_defence(inputs: StudyInputs, defence: Hardening) -> None:
    setup = inputs.setups[defence.of]
    if inputs.study.detectors[defence.of].load:
        check_storable(setup.opened)
        if defence.kind == "finetune":
            tunable_copy(setup.opened)
    check_placement(defence.attack(0), setup.part_as_read("train", defence.conditions).scenes)


def _check_passes(inputs: StudyInputs) -> None:
    study = inputs.study
    if study.passes:
        require_tracker()
    for trial in planned_trials(study):
        if study.evaluations[trial.evaluation].passes:
            require_tracker()
            require_flight(inputs.splits[trial.data].test, trial.conditions)


def _check_media(study: Study) -> None:
    for evaluation in study.evaluations.values():
        if evaluation.conditions:
            evaluation.conditions.check_medium()
        for each in evaluation.prints:
            if each.medium:
                (evaluation.conditions or Conditions()).but(medium=each.medium).check_medium()
