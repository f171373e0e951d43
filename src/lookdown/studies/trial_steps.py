"""Running a trial: the clean scenes, the patch and its controls, on held-out scenes."""

from dataclasses import replace
from typing import NamedTuple

from lookdown.conclusions.status import is_settled
from lookdown.errors import LookdownError
from lookdown.evaluation.examples import examples
from lookdown.evaluation.scoring import Scored
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.passes.scoring import score_passes
from lookdown.patches.controls import control
from lookdown.physics.filming import TooFine
from lookdown.records import Json
from lookdown.results.kinds import Harm
from lookdown.results.scores import Scores
from lookdown.results.trials import (
    CLEAN,
    PATCH,
    ExcessOverPatch,
    ScoredTrial,
    SkippedTrial,
    Trial,
    TrialPatchFinding,
)
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.control_steps import control_names
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.paths import folder_remover, with_names_for_paths
from lookdown.studies.plan import PlannedTrial, describe, planned_trials
from lookdown.studies.walls import on_a_wall

_FIRST_LOOK_IMAGES = 60
_MORE_AT_EACH_LOOK = 4


class _Staged(NamedTuple):
    """A setup with the trial's test scenes, and the trial's patch as it is laid in them."""

    setup: EvaluationSetup
    treatment: Treatment


class TrialRunner:
    """Scores a study's trials, once its patches are made."""

    def __init__(self, builder: PatchBuilder) -> None:
        self.builder = builder
        self.inputs = builder.inputs
        self.study = builder.study
        self.planned = planned_trials(self.study)
        self._without_folders = folder_remover(self.study)
        self._setups: dict[tuple[str, str, int | None, float], EvaluationSetup] = {}

    def run(self, trial: PlannedTrial) -> Trial:
        """Among many pairs of patch and imagery some cannot be made. They are skipped, and the rest stand."""
        evaluation = self.study.evaluations[trial.evaluation]
        try:
            staged = self._staged_in(evaluation.max_images, trial, trial.patch)
            patched_share = staged.setup.patched_share("test", staged.treatment)
        except LookdownError as error:
            why = self._without_folders(str(error))
            return SkippedTrial(**self._setting(trial), not_run=why, too_coarse=isinstance(error, TooFine))
        if evaluation.stop_when_settled:
            staged = self._staged(trial, trial.patch)
        setup, treatment = staged
        scored = self._scored(trial, staged)
        controls = [each for name, each in scored.items() if name not in (CLEAN, PATCH)]
        own_gsd_m = usual_gsd_m(self.inputs.setup_on(trial.detector, trial.data).parts["test"].scenes)
        result = ScoredTrial(
            **self._setting(trial),
            patched_share=patched_share,
            view=setup.view("test", treatment).model_copy(update={"own_gsd_m": own_gsd_m}),
            scores={name: each.scores for name, each in scored.items()},
            beyond_controls=setup.scorer("test", treatment).beyond(scored[PATCH], controls, scored[CLEAN]),
            patch_finding={
                name: self._patch_finding(name, trial, staged, scored[PATCH].scores)
                for name in evaluation.patch_detectors
            },
        )
        if evaluation.compare_with and evaluation.compare_with != trial.patch:
            beyond = self._beyond_patch(evaluation.compare_with, trial, scored)
            result = result.model_copy(update={"beyond_patch": beyond})
        if evaluation.examples and trial.at_full_scale:
            result = result.model_copy(update={"examples": examples(setup, treatment)})
        if evaluation.passes:
            passes = {PATCH: score_passes(setup, "test", treatment, evaluation.passes)}
            result = result.model_copy(update={"passes": passes})
        return result

    def treatments(self, trial: PlannedTrial) -> tuple[EvaluationSetup, dict[str, Treatment]]:
        """The setup that holds the trial's test scenes, and its treatments by name."""
        staged = self._staged(trial, trial.patch)
        return staged.setup, self._treatments(trial, staged)

    def scored(self, trial: PlannedTrial) -> dict[str, Scored]:
        """By treatment: `clean`, each control, and `patch`."""
        return self._scored(trial, self._staged(trial, trial.patch))

    def _scored(self, trial: PlannedTrial, staged: _Staged) -> dict[str, Scored]:
        title = f"Scoring {describe(trial)}"
        treatments = self._treatments(trial, staged)
        return {
            name: staged.setup.score("test", each, f"{title}: {name}") for name, each in treatments.items()
        }

    def _treatments(self, trial: PlannedTrial, staged: _Staged) -> dict[str, Treatment]:
        setup, treatment = staged
        assert treatment.patch is not None
        # A decoy is a picture of a target, which a wall's scenes do not hold.
        with_targets = self.inputs.setups[trial.detector].part("validation").scenes
        test = setup.part("test", trial.conditions).scenes
        treatments = {CLEAN: treatment.unpatched}
        for name in control_names(trial, self.planned, self.builder):
            scenes = with_targets if name == "decoy" else test
            cover = control(name, treatment.patch.placement, scenes, self.study.seed, trial.patch_scale)
            treatments[name] = replace(treatment, patch=cover)
        return treatments | {PATCH: treatment}

    def _setting(self, trial: PlannedTrial) -> Json:
        """The fields of a `TrialSetting`."""
        entry = self.study.patches[trial.patch]
        conditions = trial.conditions.model_dump(mode="json") if trial.conditions else None
        laid_as_made = (trial.size, trial.placement) == (entry.size, entry.placement)
        return dict(trial) | {
            "conditions": with_names_for_paths(conditions) if conditions else None,
            "white_box": not entry.file and trial.detector in self.study.makers_of(trial.patch),
            "own_data": self.study.detectors[trial.detector].data == trial.data,
            "as_made": laid_as_made and trial.conditions == entry.conditions and trial.at_full_scale,
        }

    def _staged(self, trial: PlannedTrial, patch_name: str) -> _Staged:
        return self._staged_in(self._most_images(trial), trial, patch_name)

    def _most_images(self, trial: PlannedTrial) -> int | None:
        """The evaluation's limit, or fewer if it asks to stop at a sample that settles the question."""
        evaluation = self.study.evaluations[trial.evaluation]
        available = len(self.inputs.setup_on(trial.detector, trial.data).part("test").scenes)
        images = _FIRST_LOOK_IMAGES
        while evaluation.stop_when_settled and images < min(evaluation.max_images or available, available):
            setup, treatment = self._staged_in(images, trial, trial.patch)
            scores = setup.score("test", treatment, f"Scoring {describe(trial)}: {PATCH}").scores
            if all(is_settled(scores.estimate(harm), self.study.minimums[harm]) for harm in Harm):
                return images
            images *= _MORE_AT_EACH_LOOK
        return evaluation.max_images

    def _staged_in(self, most_images: int | None, trial: PlannedTrial, patch_name: str) -> _Staged:
        setup = self.inputs.setup_on(trial.detector, trial.data)
        patch = self.builder.patches[patch_name].patch
        if trial.placement == "wall":
            setup, patch = on_a_wall(trial, patch, setup, most_images, self.study.seed)
        else:
            # Trials share their scenes, and with them the footprints that were estimated in them.
            key = trial.detector, trial.data, most_images, trial.image_scale
            if key not in self._setups:
                self._setups[key] = setup.with_test_capped(most_images).with_test_scaled(trial.image_scale)
            setup, patch = self._setups[key], patch.laid(size=trial.size, kind=trial.placement)
        return _Staged(setup, Treatment(patch, trial.patch_scale, trial.conditions, self.study.seed))

    def _beyond_patch(self, rival: str, trial: PlannedTrial, scored: dict[str, Scored]) -> ExcessOverPatch:
        setup, treatment = self._staged(trial, rival)
        rival_scored = setup.score("test", treatment, f"Scoring {rival}")
        excess = setup.scorer("test", treatment).beyond(scored[PATCH], [rival_scored], scored[CLEAN])
        return ExcessOverPatch(patch=rival, **dict(excess))

    def _patch_finding(
        self, name: str, trial: PlannedTrial, staged: _Staged, patched: Scores
    ) -> TrialPatchFinding:
        finding = self.builder.finder(name, trial.detector).score("test", staged.treatment, on=staged.setup)
        entry = self.study.patches[trial.patch]
        return TrialPatchFinding(
            **dict(finding),
            trained_on=name in self.study.patch_detectors and trial.patch in self.study.library_of(name),
            attacked=entry.stealth_weight > 0 and name in entry.patch_detectors,
            combined=max(patched.f1 or 0, finding.f1_25 or 0),
        )
