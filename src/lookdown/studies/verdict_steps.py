"""A closer look at the print that a verdict rests on: its picture, other thresholds, and whole passes.

These cost too much to do for every print, so the verdict on single frames picks one.
"""

from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.study import verdict_of
from lookdown.evaluation.showcase import showcase
from lookdown.evaluation.thresholds import threshold_sweep
from lookdown.passes.scoring import score_passes
from lookdown.results.answers import Verdict
from lookdown.results.kinds import Harm
from lookdown.results.study import StudyFigures
from lookdown.results.trials import PATCH, ScoredTrial, Trial
from lookdown.studies.plan import PlannedTrial
from lookdown.studies.trial_steps import TrialRunner


def with_a_closer_look(figures: StudyFigures, runner: TrialRunner) -> StudyFigures:
    """The figures, with more in the trial or two that the verdict's first screen draws on."""
    verdict = verdict_of(figures)
    if verdict is None:
        return figures
    rung = _featured_rung(verdict)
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


def _featured_rung(verdict: Verdict) -> str | None:
    """The verdict's own print if it is on the ladder, and otherwise the one that loses most."""
    if verdict.patch in [rung.patch for rung in verdict.ladder]:
        return verdict.patch
    return max(verdict.ladder, key=lambda rung: rung.lost or 0).patch if verdict.ladder else None


def _with_thresholds_and_passes(
    trial: ScoredTrial, planned: PlannedTrial, runner: TrialRunner
) -> ScoredTrial:
    setup, treatments = runner.treatments(planned)
    control = worst_control(trial, Harm.LOST)
    cover = treatments[control.name] if control else None
    trial = trial.model_copy(update={"thresholds": threshold_sweep(setup, treatments[PATCH], cover)})
    if settings := runner.study.passes:
        flown = [PATCH, control.name] if control else [PATCH]
        passes = {name: score_passes(setup, "test", treatments[name], settings) for name in flown}
        trial = trial.model_copy(update={"passes": passes})
    return trial
