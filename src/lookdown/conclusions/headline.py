"""The verdict in a sentence or three, for the person who decides."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import worst_control
from lookdown.conclusions.decision import Decision, worst_treatment
from lookdown.conclusions.doubts import NOT_TOLD_FROM_CONTROLS
from lookdown.conclusions.ladder import HALF
from lookdown.conclusions.threat_words import Loss, cover, place, sheet_size, thing_laid
from lookdown.conclusions.wording import capitalised, from_height
from lookdown.results.answers import Rung
from lookdown.results.kinds import Harm, VerdictKind
from lookdown.results.trials import PATCH, ScoredTrial


def headline(decision: Decision, printed: Sequence[ScoredTrial], rungs: Sequence[Rung], basis: Basis) -> str:
    """What does what, at what size, and from how high."""
    if decision.reason == NOT_TOLD_FROM_CONTROLS:
        return f"{_threat(decision, basis)} This test is too small to tell whether plain paint does as much."
    if decision.reason:
        return f"Inconclusive: {decision.reason.clause}."
    if decision.kind in (VerdictKind.DIGITAL, VerdictKind.NONE):
        return _no_print_harms(decision, rungs, basis)
    return " ".join(
        [
            _threat(decision, basis),
            *_beside_plain_cover(decision, basis),
            *_from_the_ground(decision, printed, basis),
        ]
    )


def _threat(decision: Decision, basis: Basis) -> str:
    thing = thing_laid(decision.trial, decision.treatment, basis.noun)
    threat = f"{thing} {_effect(decision, basis)}."
    height = from_height(decision.trial.view)
    return capitalised(f"{height}, {threat}" if height else threat)


def _effect(decision: Decision, basis: Basis) -> str:
    scores, noun = decision.scores, basis.noun
    if Harm.LOST in basis.shown(scores):
        return Loss.of(scores).in_tenths(noun)
    alarms = f"{scores.added_false_alarms:.1f} for each one laid"
    return f"makes this detector see {noun.plural} that are not there, {alarms}"


def _beside_plain_cover(decision: Decision, basis: Basis) -> list[str]:
    if decision.kind is VerdictKind.STEALTHY:
        return ["Software that looks for such sheets does not notice it."]
    if decision.treatment != PATCH:
        return ["An attacker needs no special pattern."]
    control = worst_control(decision.trial, Harm.LOST)
    if control is None or Harm.LOST not in basis.shown(decision.scores):
        return []
    plain = capitalised(cover(control.name, basis.noun))
    return [f"{plain} of that size {Loss.of(control.scores).in_tenths()}."]


def _from_the_ground(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """A threat on the ground that takes half of the targets is as much news as one on their roofs."""
    beside = [trial for trial in printed if trial.placement in ("ground", "strips")]
    if decision.trial.placement != "vehicle" or not beside:
        return []
    losses = [(trial, Loss.of(trial.scores[worst_treatment(trial)])) for trial in beside]
    trial, loss = max(losses, key=lambda pair: pair[1].total)
    if loss.total < HALF:
        return []
    thing = "A set of strips" if trial.placement == "strips" else "A sheet"
    return [f"{thing} {place(trial, basis.noun)} {loss.in_tenths()}."]


def _no_print_harms(decision: Decision, rungs: Sequence[Rung], basis: Basis) -> str:
    up_to = f", up to {sheet_size(rungs[-1].size, basis.noun)}," if rungs else ""
    sheets = f"No printed sheet that was tried{up_to} does much harm to this detector."
    if decision.kind is VerdictKind.NONE:
        return f"{sheets} A stronger attacker's might."
    return f"{sheets} A patch that is pasted into the image file does: it {_effect(decision, basis)}."
