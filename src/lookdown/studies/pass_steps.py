"""Flying whole passes over the print that a verdict rests on, and over its worst control."""

from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.study import verdict_of
from lookdown.results.kinds import Harm
from lookdown.results.study import StudyFigures
from lookdown.results.trials import PATCH, ScoredTrial
from lookdown.studies.trial_steps import TrialRunner


def with_verdict_passes(figures: StudyFigures, runner: TrialRunner) -> StudyFigures:
    """Passes cost too much to fly for every print, so the verdict on single frames picks one."""
    settings, verdict = runner.study.passes, verdict_of(figures)
    if settings is None or verdict is None or not verdict.ladder:
        return figures
    on_the_ladder = verdict.patch in [rung.patch for rung in verdict.ladder]
    patch = verdict.patch if on_the_ladder else max(verdict.ladder, key=lambda rung: rung.lost or 0).patch
    trials = list(figures.trials)
    for position, (planned, trial) in enumerate(zip(runner.planned, trials, strict=True)):
        if isinstance(trial, ScoredTrial) and trial.primary and trial.patch == patch:
            control = worst_control(trial, Harm.LOST)
            passes = runner.passes(planned, [PATCH, control.name] if control else [PATCH], settings)
            trials[position] = trial.model_copy(update={"passes": passes})
    return figures.model_copy(update={"trials": trials})
