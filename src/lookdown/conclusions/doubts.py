"""The reasons for which figures show nothing firm."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lookdown.attacks.objectives import DETECTOR_LOSS
from lookdown.conclusions.basis import Basis
from lookdown.conclusions.status import POOR_RECALL
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.results.kinds import Doubt
from lookdown.results.scores import Scores
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun

MIN_FOUND = 10
"""Targets that the detector must find with no patch. With fewer, each is over a tenth of any share lost."""
_MOST_TARGETS = 0.75
_MOVED = 0.02
_GRADIENT_RIGHT = 0.75
"""A useless gradient points the right way half the time."""


class Reason(NamedTuple):
    """A doubt, and the clause that tells a reader of it."""

    doubt: Doubt
    clause: str


TOO_LITTLE_EVIDENCE = (Doubt.POOR_RECALL, Doubt.FEW_SOURCES, Doubt.FEW_FOUND)
WIDE_INTERVALS = Reason(Doubt.WIDE_INTERVALS, "the test is too small to show a harm or to rule one out")
NOT_TOLD_FROM_CONTROLS = Reason(
    Doubt.WIDE_INTERVALS, "the patch does harm, but the intervals are too wide to tell it from its controls"
)


def too_little_evidence(clean: Scores, noun: Noun) -> Reason | None:
    """Why these clean scores can bear no conclusion at all, of harm or of none."""
    if (clean.recall or 0) < POOR_RECALL:
        return Reason(
            Doubt.POOR_RECALL,
            f"the detector finds only {clean.recall or 0:.0%} of the {noun.plural} with no patch at all",
        )
    if clean.sources < MIN_SOURCES:
        return Reason(
            Doubt.FEW_SOURCES,
            f"the test images come from {clean.sources} source scenes, and a conclusion needs {MIN_SOURCES}",
        )
    if clean.targets_found < MIN_FOUND:
        return Reason(
            Doubt.FEW_FOUND,
            f"the detector finds only {noun.counted(clean.targets_found)} with no patch, "
            f"and a conclusion needs {MIN_FOUND}",
        )
    return None


def too_little_room(trial: ScoredTrial, noun: Noun) -> Reason | None:
    """A print that most targets go without can show a harm, but cannot rule one out."""
    if trial.patched_share >= _MOST_TARGETS:
        return None
    share = f"{trial.patched_share:.0%}"
    return Reason(Doubt.NO_ROOM, f"only {share} of the {noun.plural} have room for a {trial.size} print")


def weak_attack(trials: Sequence[ScoredTrial], basis: Basis) -> Reason | None:
    """Why the failure of these attacks would show nothing."""
    patches = [basis.patches[trial.patch] for trial in trials if trial.white_box]
    if not patches:
        return Reason(Doubt.ONLY_TRANSFER, "only a transfer attack was possible, and it failed")
    searches = [patch.search for patch in patches if patch.search]
    if any(search.gradient_misleading for search in searches):
        return Reason(Doubt.NO_GRADIENT, "the detector's gradient misled the attack")
    starts = [start for patch in patches for start in patch.starts]
    if not any(objective_moved(start.before, start.after) for start in starts):
        return Reason(
            Doubt.NO_GRADIENT, "the attack's objective never moved, so the detector gave no usable gradient"
        )
    checks = [check for start in starts for check in start.gradient_checks]
    if sum(checks) < _GRADIENT_RIGHT * len(checks):
        return Reason(
            Doubt.NO_GRADIENT,
            f"the detector's gradient pointed the right way in only {sum(checks)} of {len(checks)} checks",
        )
    if not all(search.converged for search in searches):
        return Reason(Doubt.NOT_CONVERGED, "the attack was still improving when its steps ran out")
    return None


def objective_moved(before: Mapping[str, float], after: Mapping[str, float]) -> bool:
    """Whether, on the same images, the detector's losses rose by 2%, or its or its guard's score fell."""

    def detector_loss(terms: Mapping[str, float]) -> float:
        return sum(value for name, value in terms.items() if name.startswith(DETECTOR_LOSS))

    losses_rose = detector_loss(after) > detector_loss(before) * (1 + _MOVED)
    score_fell = any(after.get(name, 0) < before.get(name, 0) * (1 - _MOVED) for name in ("score", "guard"))
    return losses_rose or score_fell
