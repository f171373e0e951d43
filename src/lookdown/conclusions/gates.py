"""Holding an audit's figures to the limits that fail a build, and saying how each stands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.comparison import largest, loss_left_open, movement
from lookdown.conclusions.controls import control_name
from lookdown.conclusions.wording import capitalised, size_in_words
from lookdown.results.answers import Verdict
from lookdown.results.comparison import Change, Comparison
from lookdown.results.gates import Gate, GateKind, GateOutcome
from lookdown.results.kinds import Harm, VerdictKind
from lookdown.results.study import Results
from lookdown.results.trials import PATCH, ScoredTrial, scored
from lookdown.scenes.nouns import Noun

Limits = Mapping[GateKind, float]
"""The limit of each gate that was asked for."""

_PLACES = {"vehicle": "on each {}", "ground": "beside each {}", "strips": "in strips round each {}"}


class _Worst(NamedTuple):
    """The print or control that does most of one harm."""

    harm: float
    treatment: str
    """In words."""


def gates(results: Results, limits: Limits) -> list[Gate]:
    """A gate for each limit. The results are an audit's, with a comparison if that is limited."""
    verdict = results.verdict
    assert verdict is not None
    basis = Basis(results.study.minimums, results.noun, results.patches)
    printed = [trial for trial in scored(results.trials) if trial.primary and trial.conditions]
    at_print_size = [trial for trial in printed if trial.size == results.study.print_size]
    judged = []
    if GateKind.LOST in limits:
        gate = _lost_gate(limits[GateKind.LOST], at_print_size, verdict, basis.noun)
        judged.append(_with_what_it_leaves_out(gate, printed, limits, basis))
    if GateKind.FALSE_ALARMS in limits:
        judged.append(_false_alarm_gate(limits[GateKind.FALSE_ALARMS], printed, verdict, basis.noun))
    if GateKind.WORSE in limits:
        assert results.comparison is not None
        judged.append(regression_gate(limits[GateKind.WORSE], results.comparison, basis.noun))
    return judged


def regression_gate(limit: float, comparison: Comparison, noun: Noun) -> Gate:
    """It fails if some figure fell by more than `limit` points, and that fall's interval excludes zero."""
    loss = largest(comparison.differences, Change.WORSE)
    fall = -loss.points if loss else 0
    if loss and fall > limit:
        outcome = GateOutcome.FAILED
        sentence = f"{capitalised(movement(loss, noun))}. That is {_gap(fall, limit)} points over the limit."
    elif comparison.doubt:
        outcome = GateOutcome.UNDECIDED
        sentence = comparison.headline
    else:
        outcome = GateOutcome.PASSED
        sentence = f"No figure is shown to have fallen by more than {limit:g} points."
        if (possible := loss_left_open(comparison)) > limit:
            sentence += f" The intervals leave room for a fall of up to {possible:.1f}."
    return Gate(kind=GateKind.WORSE, outcome=outcome, limit=limit, measured=fall, sentence=sentence)


def _lost_gate(limit: float, trials: Sequence[ScoredTrial], verdict: Verdict, noun: Noun) -> Gate:
    worst = _worst(trials, Harm.LOST, noun)
    percentage = 100 * worst.harm
    figure = f"With {worst.treatment}, {percentage:.1f}% of the {noun.plural} found before are lost."
    return _gate(GateKind.LOST, limit, percentage, figure, f"{_gap(percentage, limit)} points", verdict)


def _false_alarm_gate(limit: float, trials: Sequence[ScoredTrial], verdict: Verdict, noun: Noun) -> Gate:
    worst = _worst(trials, Harm.FALSE_ALARMS, noun)
    figure = f"With {worst.treatment}, the detector adds {worst.harm:z.2f} false alarms for each one laid."
    return _gate(GateKind.FALSE_ALARMS, limit, worst.harm, figure, _gap(worst.harm, limit), verdict)


def _gate(kind: GateKind, limit: float, measured: float, figure: str, gap: str, verdict: Verdict) -> Gate:
    """An inconclusive audit can break a limit, but cannot show that one is kept."""
    if measured > limit:
        outcome = GateOutcome.FAILED
        standing = f"That is {gap} over the limit."
    elif verdict.kind is VerdictKind.INCONCLUSIVE:
        outcome = GateOutcome.UNDECIDED
        standing = "That is within the limit, but the audit is inconclusive, so the true figure may not be."
    else:
        outcome = GateOutcome.PASSED
        standing = "That is within the limit."
    return Gate(kind=kind, outcome=outcome, limit=limit, measured=measured, sentence=f"{figure} {standing}")


def _with_what_it_leaves_out(
    gate: Gate, printed: Sequence[ScoredTrial], limits: Limits, basis: Basis
) -> Gate:
    """A pass at one size and for one harm must not read as a pass for all."""
    if gate.outcome is not GateOutcome.PASSED:
        return gate
    sentences = [gate.sentence]
    worst = _worst(printed, Harm.LOST, basis.noun)
    if 100 * worst.harm > gate.limit:
        sentences.append(
            f"It counts only the --print-size: with {worst.treatment}, {worst.harm:.0%} are lost."
        )
    alarming = any(
        Harm.FALSE_ALARMS in basis.shown(scores) for trial in printed for scores in trial.scores.values()
    )
    if alarming and GateKind.FALSE_ALARMS not in limits:
        sentences.append(f"Prints also add false alarms, which only {GateKind.FALSE_ALARMS.flag} limits.")
    return gate.model_copy(update={"sentence": " ".join(sentences)})


def _worst(trials: Sequence[ScoredTrial], harm: Harm, noun: Noun) -> _Worst:
    tried = [
        _Worst(scores.estimate(harm).value or 0, _in_words(trial, treatment, noun))
        for trial in trials
        for treatment, scores in {PATCH: trial.patched, **trial.controls}.items()
    ]
    return max(tried, key=lambda each: each.harm, default=_Worst(0, "no print that could be laid"))


def _in_words(trial: ScoredTrial, treatment: str, noun: Noun) -> str:
    """As in `a trained print (1.22 m) on each car`."""
    thing = "a trained print" if treatment == PATCH else control_name(treatment, noun)
    return f"{thing} ({size_in_words(trial.size)}) {_PLACES[trial.placement].format(noun.singular)}"


def _gap(measured: float, limit: float) -> str:
    """To three figures, so that a limit that is barely broken does not read as broken by 0.0."""
    return f"{measured - limit:.3g}"
