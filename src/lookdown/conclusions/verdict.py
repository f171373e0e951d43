"""The audit's one answer: its kind, its words, its ladder and its advice. None says "safe"."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.commands import command_for
from lookdown.conclusions.decision import Decision, decide
from lookdown.conclusions.details import details
from lookdown.conclusions.doubts import NOT_TOLD_FROM_CONTROLS, weak_attack
from lookdown.conclusions.findings import fits_few, room_sentence
from lookdown.conclusions.headline import headline
from lookdown.conclusions.ladder import half_sentences, ladder, smallest_losing_half
from lookdown.conclusions.remedies import advice, remedy_for
from lookdown.conclusions.searches import search_caveats
from lookdown.conclusions.stealth import stealth_sentences
from lookdown.conclusions.tracking import pass_sentences
from lookdown.conclusions.verdict_figures import budget_sentence, paste_sentences, print_sentences
from lookdown.results.answers import Verdict
from lookdown.results.kinds import Harm, Remedy, Status, VerdictKind
from lookdown.results.trials import ScoredTrial
from lookdown.units import Size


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
    decision = decide(trials, at_print_size, others, basis)
    remedy = _remedy(decision)
    command = command_for(remedy, decision.elsewhere or decision.trial, basis.invocation)
    lost = [scores.lost or 0 for trial in at_print_size for scores in trial.scores.values()]
    return Verdict(
        kind=decision.kind,
        headline=headline(decision, printed, rungs, basis),
        details=details(decision, printed, basis),
        figures=[
            *print_sentences(decision.trial, printed, basis),
            *half_sentences(rungs, basis.noun.plural),
            *(sentence for trial in printed for sentence in pass_sentences(trial, basis.noun)),
            *paste_sentences(pasted, basis),
            *stealth_sentences(printed, basis.noun.plural),
            *_caveats(decision, printed, basis),
            *search_caveats(trials, basis),
        ],
        budget=budget_sentence(trials, basis),
        next_step=advice(remedy, command, basis.invocation),
        command=command,
        remedy=remedy,
        doubt=decision.doubt,
        patch=decision.trial.patch,
        treatment=decision.treatment,
        lost_through_camera=max(lost, default=0),
        ladder=rungs,
        smallest_print_losing_half=smallest_losing_half(rungs, "lost"),
        smallest_cover_losing_half=smallest_losing_half(rungs, "control_lost"),
    )


def _remedy(decision: Decision) -> Remedy:
    """A print that is shown to do harm calls for hardening, whether or not it can be told from paint."""
    if decision.reason == NOT_TOLD_FROM_CONTROLS:
        return Remedy.HARDEN
    return remedy_for(decision.kind, decision.doubt)


def _caveats(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    trial = decision.trial
    sentences = []
    beyond_controls = [basis.status(trial.beyond_controls, harm) for harm in Harm]
    if decision.kind is VerdictKind.PLAIN and Status.UNCLEAR in beyond_controls:
        sentences.append(
            "The trained print may do more than plain cover: the intervals are too wide to tell."
        )
    if fits_few(trial.patched_share):
        sentences.append(room_sentence(trial.patched_share, basis.noun.plural))
    if decision.kind is VerdictKind.DIGITAL and (weakness := weak_attack(printed, basis)):
        sentences.append(f"The attack through the camera may understate the threat: {weakness.clause}.")
    return sentences
