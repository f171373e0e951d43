"""A closer look at the print that a verdict rests on: its picture, other thresholds, and whole passes.

These cost too much to do for every print, so the verdict on single frames picks one.
"""

from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.ladder import featured_rung
from lookdown.conclusions.study import verdict_of
from lookdown.evaluation.showcase import showcase
from lookdown.evaluation.thresholds import threshold_sweep
from lookdown.results.kinds import Harm
from lookdown.results.study import StudyFigures
from lookdown.results.trials import PATCH, ScoredTrial, Trial
from lookdown.studies.pass_steps import fly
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
    if runner.study.passes is None:
        return trial
    covers = {control.name: treatments[control.name]} if control else {}
    flown = fly(runner.builder, trial.patch, setup, treatments[PATCH], covers)
    return trial.model_copy(update={"passes": flown.passes, "print_for_passes": flown.other_print})
