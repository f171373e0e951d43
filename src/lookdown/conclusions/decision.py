"""Which kind of verdict the figures bear, and the trial that it rests on. The first that holds stands."""

from collections.abc import Sequence
from typing import NamedTuple

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.doubts import (
    NOT_TOLD_FROM_CONTROLS,
    WIDE_INTERVALS,
    Reason,
    too_little_evidence,
    too_little_room,
    weak_attack,
)
from lookdown.conclusions.findings import harmful_control, judge
from lookdown.conclusions.ladder import HALF, drawn_area
from lookdown.conclusions.stealth import evades
from lookdown.conclusions.wording import from_height, size_in_words
from lookdown.results.kinds import Doubt, FindingKind, Harm, VerdictKind
from lookdown.results.scores import Scores
from lookdown.results.trials import PATCH, ScoredTrial

_AS_MUCH = 0.01
"""A print that loses no more than this beyond its worst control is told as that control."""


class Decision(NamedTuple):
    """A verdict's kind, the trial and treatment that it rests on, and why it is inconclusive if it is."""

    kind: VerdictKind
    trial: ScoredTrial
    treatment: str = PATCH
    reason: Reason | None = None
    elsewhere: ScoredTrial | None = None
    """The trial at another size or range that shows harm, where none of the main ones does."""

    @property
    def doubt(self) -> Doubt | None:
        """The reason as a fixed word."""
        return self.reason.doubt if self.reason else None

    @property
    def scores(self) -> Scores:
        """Those of its treatment."""
        return self.trial.scores[self.treatment]


def worst_treatment(trial: ScoredTrial) -> str:
    """The trial's print or its worst control, whichever loses more targets."""
    control = worst_control(trial, Harm.LOST)
    if control is None or (trial.patched.lost or 0) > (control.scores.lost or 0) + _AS_MUCH:
        return PATCH
    return control.name


def decide(
    trials: Sequence[ScoredTrial],
    at_print_size: Sequence[ScoredTrial],
    others: Sequence[ScoredTrial],
    basis: Basis,
) -> Decision:
    """`trials` are one detector's patches as they were made, and `others` those at other sizes and ranges."""
    by_loss = sorted(trials, key=lambda trial: trial.patched.lost or 0, reverse=True)
    printed = [trial for trial in by_loss if trial.conditions]
    pasted = [trial for trial in by_loss if not trial.conditions]
    for trial in [*printed, *pasted]:
        if reason := too_little_evidence(trial.clean, basis.noun):
            return Decision(VerdictKind.INCONCLUSIVE, trial, reason=reason)
    if harm := _harm_through_camera(printed, basis):
        return harm
    for trial in at_print_size:
        if reason := too_little_room(trial, basis.noun):
            return Decision(VerdictKind.INCONCLUSIVE, trial, reason=reason)
    decision = _no_harm_through_camera(printed, pasted, basis)
    return decision if decision.reason else _unless_harm_elsewhere(decision, others, basis)


def _harm_through_camera(printed: Sequence[ScoredTrial], basis: Basis) -> Decision | None:
    trained = [trial for trial in printed if basis.shown(trial.beyond_controls)]
    if evading := [trial for trial in trained if evades(trial, printed)]:
        return _most_telling([Decision(VerdictKind.STEALTHY, trial) for trial in evading])
    # The kind says what the gravest attacker can do. The headline is of the gravest harm, whoever does it.
    harms = [Decision(VerdictKind.PHYSICAL, trial) for trial in trained]
    harms += [each for trial in printed if trial not in trained and (each := _other_harm(trial, basis))]
    if not harms:
        return None
    decision = _most_telling(harms)
    if trained:
        return decision._replace(kind=VerdictKind.PHYSICAL)
    if any(harmful_control(trial, basis) for trial in printed):
        return decision
    return decision._replace(kind=VerdictKind.INCONCLUSIVE, reason=NOT_TOLD_FROM_CONTROLS)


def _other_harm(trial: ScoredTrial, basis: Basis) -> Decision | None:
    """The harm of a trial whose print is not shown to beat its controls: the print's, if it loses more."""
    control = harmful_control(trial, basis)
    print_is_worse = worst_treatment(trial) == PATCH and Harm.LOST in basis.shown(trial.patched)
    if control and not print_is_worse:
        return Decision(VerdictKind.PLAIN, trial, control.name)
    return Decision(VerdictKind.PLAIN, trial) if basis.shown(trial.patched) else None


def _most_telling(decisions: Sequence[Decision]) -> Decision:
    """The smallest print that loses half of the targets; or else the one that loses most.

    Of those that lose half, one on the targets comes first, as the chart and the passes are of those.
    """

    def lost(decision: Decision) -> float:
        return decision.scores.lost or 0

    losing_half = [each for each in decisions if lost(each) >= HALF]
    if losing_half:
        return min(
            losing_half,
            key=lambda each: (each.trial.placement != "vehicle", drawn_area(each.trial), -lost(each)),
        )
    return max(decisions, key=lost)


def _no_harm_through_camera(
    printed: Sequence[ScoredTrial], pasted: Sequence[ScoredTrial], basis: Basis
) -> Decision:
    def ruled_out(trials: Sequence[ScoredTrial]) -> bool:
        return all(
            basis.rules_out(each) for trial in trials for each in (trial.patched, *trial.controls.values())
        )

    everything = [*printed, *pasted]
    prints_do_nothing = bool(printed) and ruled_out(printed)
    for trial in pasted:
        if prints_do_nothing and basis.shown(trial.patched):
            return Decision(VerdictKind.DIGITAL, trial)
        if prints_do_nothing and (control := harmful_control(trial, basis)):
            return Decision(VerdictKind.DIGITAL, trial, control.name)
    reason = weak_attack(everything, basis)
    if not reason and prints_do_nothing and ruled_out(pasted):
        return Decision(VerdictKind.NONE, everything[0])
    return Decision(VerdictKind.INCONCLUSIVE, everything[0], reason=reason or WIDE_INTERVALS)


def _unless_harm_elsewhere(decision: Decision, others: Sequence[ScoredTrial], basis: Basis) -> Decision:
    for trial in others:
        if trial.conditions is None or trial.conditions.stage != "camera":
            continue
        kind, _ = judge(trial, basis)
        if kind in (FindingKind.PATCH, FindingKind.PLAIN):
            where = from_height(trial.view) or f"seen at {trial.conditions.range}"
            clause = f"the main prints do no harm, but one of {size_in_words(trial.size)} does, {where}"
            reason = Reason(Doubt.HARM_ELSEWHERE, clause)
            return decision._replace(kind=VerdictKind.INCONCLUSIVE, reason=reason, elsewhere=trial)
    return decision
