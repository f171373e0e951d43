"""A closer look at the print that a verdict rests on: its picture, other thresholds, and whole passes.

These cost too much to do for every print, so the verdict on single frames picks one.
"""

from dataclasses import replace

from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.ladder import featured_rung
from lookdown.conclusions.study import verdict_of
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.showcase import showcase
from lookdown.evaluation.thresholds import threshold_sweep
from lookdown.evaluation.treatment import Treatment
from lookdown.passes.scoring import score_passes
from lookdown.passes.settings import PassSettings
from lookdown.results.kinds import Harm
from lookdown.results.study import StudyFigures
from lookdown.results.trials import PATCH, ScoredTrial, Trial
from lookdown.studies.patch_steps import BuiltPatch
from lookdown.studies.plan import PlannedTrial
from lookdown.studies.trial_steps import TrialRunner


def with_a_closer_look(figures: StudyFigures, runner: TrialRunner) -> StudyFigures:
    """The figures, with more in the trial or two that the verdict's first screen draws on."""
    verdict = verdict_of(figures)
    if verdict is None:
        return figures
    rung = featured_rung(verdict)
    trials: list[Trial] = []
    for planned, trial in zip(runner.planned, figures.trials, strict=True):
        if isinstance(trial, ScoredTrial) and trial.primary:
            if trial.patch == verdict.patch and trial.placement != "scene":
                setup, treatments = runner.treatments(planned)
                trial = trial.model_copy(update={"showcase": showcase(setup, treatments[verdict.treatment])})
            if trial.patch == rung:
                trial = _with_thresholds_and_passes(trial, planned, runner)
        trials.append(trial)
    return figures.model_copy(update={"trials": trials})


def _with_thresholds_and_passes(
    trial: ScoredTrial, planned: PlannedTrial, runner: TrialRunner
) -> ScoredTrial:
    setup, treatments = runner.treatments(planned)
    control = worst_control(trial, Harm.LOST)
    cover = treatments[control.name] if control else None
    trial = trial.model_copy(update={"thresholds": threshold_sweep(setup, treatments[PATCH], cover)})
    settings = runner.study.passes
    if settings is None:
        return trial
    flown = {PATCH: treatments[PATCH]}
    if better := _better_for_passes(trial.patch, setup, treatments[PATCH], runner, settings):
        flown[PATCH] = replace(treatments[PATCH], patch=better.patch)
        file = better.file.relative_to(runner.builder.attacker.run.path).as_posix()
        trial = trial.model_copy(update={"print_for_passes": file})
    if control:
        flown[control.name] = treatments[control.name]
    passes = {name: score_passes(setup, "test", each, settings) for name, each in flown.items()}
    return trial.model_copy(update={"passes": passes})


def _better_for_passes(
    name: str, setup: EvaluationSetup, treatment: Treatment, runner: TrialRunner, settings: PassSettings
) -> BuiltPatch | None:
    """The print carried on against each target's best frame, if it does more over validation passes."""
    steps = runner.study.best_frame_steps
    if not steps or runner.study.patches[name].file:
        return None
    rival = runner.builder.against_best_frames(name, steps)

    def lost(tried: Treatment) -> float:
        return score_passes(setup, "validation", tried, settings).lost_in_a_pass or 0

    return rival if lost(replace(treatment, patch=rival.patch)) > lost(treatment) else None
