"""Measuring what a defence won and what it cost, under the worst attack of each size."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookdown.conclusions.controls import control_name
from lookdown.detectors.inference import detect_scenes
from lookdown.evaluation.scoring import Figures, Scored
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.results.answers import DefenceAtSize, DefenceAttack, DefenceFigures, Moment
from lookdown.results.scores import Scores
from lookdown.results.trials import CLEAN, PATCH, Trial, scored
from lookdown.runs.keys import key_of
from lookdown.studies.schema import Hardening
from lookdown.studies.trial_steps import TrialRunner

_TIMED_IMAGES = 24
_TIMED_ROUNDS = 3


class _Tried(NamedTuple):
    """One patch or control on one detector."""

    scored: Scored
    is_control: bool


class _Attacks(NamedTuple):
    """All that was tried on one detector."""

    clean: Figures
    by_size: dict[str, dict[str, _Tried]]
    """Each patch and control, by its size and then by its name."""

    def lowest_recall(self, size: str) -> np.ndarray:
        """Under whichever attack of that size does most, taken anew on each resample."""
        return np.min([each.scored.figures["recall"] for each in self.by_size[size].values()], axis=0)

    def most_lost(self, size: str, only_controls: bool = False) -> np.ndarray:
        """The same for the share of targets lost. NaN if there is no control to take it from."""
        tried = [each for each in self.by_size[size].values() if each.is_control or not only_controls]
        if not tried:
            return np.full_like(self.clean["recall"], np.nan)
        return np.max([each.scored.figures["lost"] for each in tried], axis=0)

    def listed(self) -> list[DefenceAttack]:
        """The worst first."""
        rows = [
            DefenceAttack(attack=name, size=size, scores=each.scored.scores)
            for size, attacks in self.by_size.items()
            for name, each in attacks.items()
        ]
        return sorted(rows, key=lambda row: row.scores.recall or 0)


def defence_figures(runner: TrialRunner, name: str, trials: Sequence[Trial]) -> DefenceFigures | None:
    """None unless the study attacks the detector at some one size both before and after its defence."""
    defence = runner.study.detectors[name].harden
    assert defence is not None
    before = _attacks_on(defence.of, defence, runner, trials)
    after = _attacks_on(name, defence, runner, trials)
    sizes = [size for size in before.by_size if size in after.by_size]
    if not sizes:
        return None
    own_size = defence.size if defence.size in sizes else sizes[0]
    setups = runner.inputs.setups
    resampling = setups[name].scorer("test", Treatment(seed=runner.study.seed)).resampling

    def at_size(size: str) -> DefenceAtSize:
        figures = _recalls(before, after, size) | _shares_lost(before, after, size)
        return DefenceAtSize(size=size, **resampling.summary(figures, {}))

    overall = _recalls(before, after, own_size) | _clean_figures(before.clean, after.clean)
    overall["won_back_at_size"] = overall["won_back"]
    return DefenceFigures(
        **resampling.summary(overall, {}),
        of=defence.of,
        kind=defence.kind,
        size=own_size,
        thresholds={"before": setups[defence.of].threshold, "after": setups[name].threshold},
        sizes=[at_size(size) for size in sizes],
        attacks={"before": before.listed(), "after": after.listed()},
        seconds_an_image=_seconds_an_image(setups[defence.of], setups[name]),
        empty_ground={
            "before": _on_empty_ground(trials, defence.of),
            "after": _on_empty_ground(trials, name),
        },
        strips=_under_strips(trials, defence.of, name),
    )


def _attacks_on(detector: str, defence: Hardening, runner: TrialRunner, trials: Sequence[Trial]) -> _Attacks:
    """Those on the targets, on all of the detector's own test scenes, seen as the defence expects."""
    noun = runner.inputs.setups[detector].noun
    clean: Figures = {}
    by_size: dict[str, dict[str, _Tried]] = {}
    for planned, trial in zip(runner.planned, trials, strict=True):
        on_targets = (trial.detector, trial.placement, trial.image_scale) == (detector, "vehicle", 1)
        all_scenes = trial.own_data and not runner.study.evaluations[trial.evaluation].max_images
        if not (trial.ran and on_targets and all_scenes and planned.conditions == defence.conditions):
            continue
        size = trial.size if trial.patch_scale == 1 else trial.size.scaled(trial.patch_scale)
        treatments = runner.scored(planned)
        clean = treatments.pop(CLEAN).figures
        for treatment, each in treatments.items():
            attack = trial.patch if treatment == PATCH else control_name(treatment, noun)
            by_size.setdefault(str(size), {})[attack] = _Tried(each, is_control=treatment != PATCH)
    return _Attacks(clean, by_size)


def _recalls(before: _Attacks, after: _Attacks, size: str) -> Figures:
    recall_before, recall_after = before.lowest_recall(size), after.lowest_recall(size)
    taken = before.clean["recall"] - recall_before
    won_back = (recall_after - recall_before) / np.where(taken > 0, taken, np.nan)
    return {"recall_before": recall_before, "recall_after": recall_after, "won_back": won_back}


def _shares_lost(before: _Attacks, after: _Attacks, size: str) -> Figures:
    return {
        "lost_before": before.most_lost(size),
        "lost_after": after.most_lost(size),
        "control_lost_before": before.most_lost(size, only_controls=True),
        "control_lost_after": after.most_lost(size, only_controls=True),
    }


def _clean_figures(before: Figures, after: Figures) -> Figures:
    figures = {
        "map_cost": before["map"] - after["map"],
        "false_alarm_cost": after["false_alarms"] - before["false_alarms"],
    }
    for name in ("map", "recall", "false_alarms"):
        figures[f"clean_{name}_before"] = before[name]
        figures[f"clean_{name}_after"] = after[name]
    return figures


def _on_empty_ground(trials: Sequence[Trial], detector: str) -> Scores | None:
    """The scores of whichever patch or control adds most false alarms there."""
    tried = [each for each in _laid_as("ground", trials, detector) if each.added_false_alarms is not None]
    return max(tried, key=lambda scores: scores.added_false_alarms or 0, default=None)


def _under_strips(trials: Sequence[Trial], original: str, defended: str) -> dict[Moment, Scores]:
    """Empty unless both detectors met strips."""
    before, after = (_laid_as("strips", trials, detector) for detector in (original, defended))
    if not before or not after:
        return {}
    return {
        "before": max(before, key=lambda scores: scores.lost or 0),
        "after": max(after, key=lambda scores: scores.lost or 0),
    }


def _laid_as(placement: str, trials: Sequence[Trial], detector: str) -> list[Scores]:
    """The scores of every patch and control in that place."""
    laid = [trial for trial in scored(trials) if (trial.detector, trial.placement) == (detector, placement)]
    return [scores for trial in laid for name, scores in trial.scores.items() if name != CLEAN]


def _seconds_an_image(before: EvaluationSetup, after: EvaluationSetup) -> dict[Moment, float]:
    scenes = before.part("test").scenes[:_TIMED_IMAGES]

    def timed(setup: EvaluationSetup) -> float:
        started = time.perf_counter()
        list(detect_scenes(setup.detector, scenes, setup.inference))
        return (time.perf_counter() - started) / len(scenes)

    def work(_: object) -> dict[Moment, float]:
        # They take turns, so that a busy moment of the machine does not fall on one alone.
        rounds = [(timed(before), timed(after)) for _ in range(_TIMED_ROUNDS)]
        seconds_before, seconds_after = np.median(rounds, axis=0).tolist()
        return {"before": seconds_before, "after": seconds_after}

    assert after.run is not None
    key = key_of(before.key, after.key, before.part("test").key, after.inference.batch, after.run.environment)
    return after.run.step("time", key, "Timing the defence", work).result
