"""The answer of a study that has neither a verdict nor a defence: a count of its findings."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lookdown.conclusions.opening import FLY, Opening
from lookdown.results.kinds import FindingKind
from lookdown.results.trials import ScoredTrial, Trial, scored

_HARDEN = f"Harden the detector with the `harden` command. {FLY}"
_AUDIT = "A pasted patch may fail as a print. The `audit` command tests that, and gives a verdict."


class Summary(NamedTuple):
    """A study's opening, the trial to picture, and how many trials gave each kind of finding."""

    opening: Opening
    strongest: ScoredTrial
    counts: Counter[FindingKind]
    has_variations: bool
    """Whether the counts take in other sizes, ranges, detectors or imagery than the opening does."""


def summary(trials: Sequence[Trial]) -> Summary | None:
    """None if no trial has a finding."""
    every = [trial for trial in scored(trials) if trial.finding]
    if not every:
        return None
    as_made = [trial for trial in every if trial.primary]
    judged = as_made or every
    opening = _opening(judged, "patches" if as_made else "trials")
    return Summary(opening, max(judged, key=_strength), _kinds(every), len(every) > len(judged))


def _kinds(trials: Sequence[ScoredTrial]) -> Counter[FindingKind]:
    return Counter(trial.finding.kind for trial in trials if trial.finding)


def _strength(trial: ScoredTrial) -> tuple[bool, bool, float]:
    """By the harm beyond its controls, among those with pictures if any has."""
    harmful = trial.finding is not None and trial.finding.kind is FindingKind.PATCH
    return trial.examples is not None, harmful, trial.beyond_controls.lost.value or 0


def _opening(trials: Sequence[ScoredTrial], counted_as: str) -> Opening:
    kinds = _kinds(trials)
    if kinds[FindingKind.PATCH]:
        return _harm_opening(trials, counted_as)
    if kinds[FindingKind.PLAIN]:
        headline = "A plain cover does harm, and no trained patch is shown to do more."
        return Opening(FindingKind.PLAIN, headline, _HARDEN)
    if kinds[FindingKind.INCONCLUSIVE]:
        step = "Run the study with more test scenes or more steps. Its `findings` section gives each reason."
        return Opening(
            FindingKind.INCONCLUSIVE, "Inconclusive: no harm is shown, and it is not ruled out.", step
        )
    step = "This is a lower bound. Try more steps and larger patches."
    return Opening(FindingKind.NONE, "No effect found.", step)


def _harm_opening(trials: Sequence[ScoredTrial], counted_as: str) -> Opening:
    pasted = [trial for trial in trials if not trial.conditions]
    printed = [trial for trial in trials if trial.conditions]
    groups = {"Pasted digitally": pasted, "Made for the simulated camera": printed}
    first, *others = (
        f"{how}, {_kinds(group)[FindingKind.PATCH]} of {len(group)}" for how, group in groups.items() if group
    )
    beyond = " beyond their controls" if all(trial.controls for trial in trials) else ""
    headline = " ".join([f"{first} {counted_as} did harm{beyond}.", *(f"{each} did." for each in others)])
    return Opening(FindingKind.PATCH, headline, _HARDEN if _kinds(printed)[FindingKind.PATCH] else _AUDIT)
