"""The audit's one answer: the first of its kinds that holds. None says "safe"."""

from collections.abc import Sequence
from typing import NamedTuple

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import control_name
from lookdown.conclusions.doubts import (
    TOO_LITTLE_EVIDENCE,
    WIDE_INTERVALS,
    Reason,
    too_little_evidence,
    too_little_room,
    weak_attack,
)
from lookdown.conclusions.findings import harmful_control, judge
from lookdown.conclusions.ladder import HALF, drawn_area, ladder, ladder_sentences, smallest_losing_half
from lookdown.conclusions.remedies import advice, remedy_for
from lookdown.conclusions.searches import search_caveats
from lookdown.conclusions.stealth import evades, stealth_sentences
from lookdown.conclusions.tracking import pass_sentences
from lookdown.conclusions.verdict_figures import budget_sentence, paste_sentences, print_sentences
from lookdown.results.answers import Verdict
from lookdown.results.kinds import Doubt, FindingKind, Harm, Status, VerdictKind
from lookdown.results.trials import PATCH, ScoredTrial
from lookdown.units import Size

_HEADLINES = {
    VerdictKind.STEALTHY: "Survives simulated print and camera, and evades a patch detector.",
    VerdictKind.PHYSICAL: "Survives simulated print and camera.",
    VerdictKind.DIGITAL: "Digital only.",
    VerdictKind.NONE: "No effect found.",
}
_SHOWN_THROUGH_CAMERA = (VerdictKind.STEALTHY, VerdictKind.PHYSICAL, VerdictKind.PLAIN)
_MOST_TARGETS = 0.9


class Decision(NamedTuple):
    """A verdict's kind, the trial and treatment that it rests on, and why it is inconclusive if it is."""

    kind: VerdictKind
    trial: ScoredTrial
    treatment: str = PATCH
    reason: Reason | None = None

    @property
    def doubt(self) -> Doubt | None:
        """The reason as a fixed word."""
        return self.reason.doubt if self.reason else None


def verdict(
    trials: Sequence[ScoredTrial], others: Sequence[ScoredTrial], basis: Basis, print_size: Size | None = None
) -> Verdict:
    """`trials` are one detector's patches as they were made. `others` are those at other sizes and ranges.

    The kind follows prints of every size. `lost_through_camera` keeps to `print_size`, if that is given.
    """
    printed = [trial for trial in trials if trial.conditions]
    pasted = [trial for trial in trials if not trial.conditions]
    at_print_size = [trial for trial in printed if print_size in (None, trial.size)]
    rungs = ladder(printed, basis)
    decision = _decide(printed, pasted, basis)
    if decision.kind not in _SHOWN_THROUGH_CAMERA and decision.doubt not in TOO_LITTLE_EVIDENCE:
        decision = _lack_of_room(at_print_size, basis) or decision
    if decision.kind in (VerdictKind.DIGITAL, VerdictKind.NONE) and (
        reason := _harm_elsewhere(others, basis)
    ):
        decision = decision._replace(kind=VerdictKind.INCONCLUSIVE, reason=reason)
    remedy = remedy_for(decision.kind, decision.doubt)
    lost = [scores.lost or 0 for trial in at_print_size for scores in trial.scores.values()]
    return Verdict(
        kind=decision.kind,
        headline=_headline(decision, basis),
        figures=[
            *print_sentences(decision.trial, printed, basis),
            *ladder_sentences(rungs, basis.noun.plural),
            *(sentence for trial in printed for sentence in pass_sentences(trial, basis.noun)),
            *paste_sentences(pasted, basis),
            *stealth_sentences(printed, basis.noun.plural),
            *_caveats(decision, printed, basis),
            *search_caveats(trials, basis),
        ],
        budget=budget_sentence(trials, basis),
        next_step=advice(remedy, decision.kind, decision.trial),
        remedy=remedy,
        doubt=decision.doubt,
        patch=decision.trial.patch,
        treatment=decision.treatment,
        lost_through_camera=max(lost, default=0),
        ladder=rungs,
        smallest_print_losing_half=smallest_losing_half(rungs, "lost"),
        smallest_cover_losing_half=smallest_losing_half(rungs, "control_lost"),
    )


def _decide(printed: Sequence[ScoredTrial], pasted: Sequence[ScoredTrial], basis: Basis) -> Decision:
    printed = sorted(printed, key=lambda trial: trial.patched.lost or 0, reverse=True)
    for trial in [*printed, *pasted]:
        if reason := too_little_evidence(trial.clean, basis.noun):
            return Decision(VerdictKind.INCONCLUSIVE, trial, reason=reason)
    return _harm_through_camera(printed, basis) or _no_harm_through_camera(printed, pasted, basis)


def _harm_through_camera(printed: Sequence[ScoredTrial], basis: Basis) -> Decision | None:
    trained = [trial for trial in printed if basis.shown(trial.beyond_controls)]
    if evading := [trial for trial in trained if evades(trial, printed)]:
        return _most_telling([Decision(VerdictKind.STEALTHY, trial) for trial in evading])
    if trained:
        return _most_telling([Decision(VerdictKind.PHYSICAL, trial) for trial in trained])
    plain = [
        Decision(VerdictKind.PLAIN, trial, control.name)
        for trial in printed
        if (control := harmful_control(trial, basis))
    ]
    return _most_telling(plain) if plain else None


def _most_telling(decisions: Sequence[Decision]) -> Decision:
    """The smallest print that loses half of the targets; or else the one that loses most."""

    def lost(decision: Decision) -> float:
        return decision.trial.scores[decision.treatment].lost or 0

    losing_half = [each for each in decisions if lost(each) >= HALF]
    if losing_half:
        return min(losing_half, key=lambda each: (drawn_area(each.trial), -lost(each)))
    return max(decisions, key=lost)


def _no_harm_through_camera(
    printed: Sequence[ScoredTrial], pasted: Sequence[ScoredTrial], basis: Basis
) -> Decision:
    def treated(trials: Sequence[ScoredTrial]) -> list[bool]:
        """For each patch and control, whether both harms are ruled out."""
        return [
            basis.rules_out(each) for trial in trials for each in (trial.patched, *trial.controls.values())
        ]

    everything = [*printed, *pasted]
    prints_do_nothing = bool(printed) and all(treated(printed))
    for trial in pasted:
        if prints_do_nothing and (basis.shown(trial.patched) or harmful_control(trial, basis)):
            return Decision(VerdictKind.DIGITAL, trial)
    reason = weak_attack(everything, basis)
    if not reason and prints_do_nothing and all(treated(pasted)):
        return Decision(VerdictKind.NONE, everything[0])
    return Decision(VerdictKind.INCONCLUSIVE, everything[0], reason=reason or WIDE_INTERVALS)


def _lack_of_room(trials: Sequence[ScoredTrial], basis: Basis) -> Decision | None:
    for trial in trials:
        if reason := too_little_room(trial, basis.noun):
            return Decision(VerdictKind.INCONCLUSIVE, trial, reason=reason)
    return None


def _harm_elsewhere(others: Sequence[ScoredTrial], basis: Basis) -> Reason | None:
    for trial in others:
        if trial.conditions is None or trial.conditions.stage != "camera":
            continue
        kind, _ = judge(trial, basis)
        if kind in (FindingKind.PATCH, FindingKind.PLAIN):
            case = f"{trial.size} at {trial.conditions.range}"
            clause = f"this print does no harm, but the envelope shows harm from one of {case}"
            return Reason(Doubt.HARM_ELSEWHERE, clause)
    return None


def _headline(decision: Decision, basis: Basis) -> str:
    if decision.reason:
        return f"Inconclusive: {decision.reason.clause}."
    if decision.kind is not VerdictKind.PLAIN:
        return _HEADLINES[decision.kind]
    noun = basis.noun
    if Harm.LOST in basis.shown(decision.trial.scores[decision.treatment]):
        harm = f"Plain paint or cover makes this detector lose {noun.plural}"
    else:
        harm = f"This detector takes {control_name(decision.treatment, noun)} for {noun.with_article}"
    return f"{harm}. An attacker needs no trained patch."


def _caveats(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    trial = decision.trial
    sentences = []
    beyond_controls = [basis.status(trial.beyond_controls, harm) for harm in Harm]
    if decision.kind is VerdictKind.PLAIN and Status.UNCLEAR in beyond_controls:
        sentences.append(
            "The trained patch may do more than the control: the intervals are too wide to tell."
        )
    if trial.patched_share < _MOST_TARGETS:
        sentences.append(
            f"Only {trial.patched_share:.0%} of the {basis.noun.plural} have room for the print."
        )
    if decision.kind is VerdictKind.DIGITAL and (weakness := weak_attack(printed, basis)):
        sentences.append(f"The attack through the camera may understate the threat: {weakness.clause}.")
    return sentences
