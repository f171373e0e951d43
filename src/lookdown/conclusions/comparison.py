"""Whether a detector is better than its baseline.

Under attack, the two are compared by the share of all labelled targets that each still finds. The share
*lost* would flatter a detector that finds fewer to begin with.
"""

from collections.abc import Iterable, Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.doubts import Reason, weak_attack
from lookdown.conclusions.wording import capitalised, size_in_words
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.results.comparison import Change, ComparedFigure, Comparison, ComparisonFigures, Difference
from lookdown.results.kinds import Doubt, Harm
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun

_NEGLIGIBLE_POINTS = 1
"""Rounding in an export can move a figure this far, the same way in every scene."""
_NEXT_STEPS = {
    Change.BETTER: "Prefer this detector, as it is harder to hide from. Then read its own result, below, for "
    "what still works against it.",
    Change.WORSE: "Keep the baseline in service until you know what made this detector worse.",
    Change.UNCLEAR: "Do not count on this detector to resist prints any better than the baseline.",
}
_FOR_DOUBT = {
    Doubt.FEW_SOURCES: "Compare them again with test imagery from more source scenes.",
    Doubt.ONLY_TRANSFER: "Compare them again with a version of this detector that has gradients.",
}


def comparison(figures: ComparisonFigures, attacks: Sequence[ScoredTrial], basis: Basis) -> Comparison:
    """`attacks` are the detector's own trials on the ladder."""
    kind = _decide(figures, most_cost=100 * basis.minimums[Harm.LOST])
    reason = _doubt(figures, kind)
    if reason:
        kind = Change.UNCLEAR
    sentences = _how_sure(figures, kind, basis.noun)
    deciding = _deciding(figures, kind)
    if kind is Change.BETTER and deciding is not figures.rungs[-1]:
        # The headline gives the largest gain, and a larger print may still hide nearly everything.
        sentences.append(_both_figures(figures.rungs[-1], basis.noun))
    sentences.append(_clean_recall(figures, basis.noun))
    sentences.append("Sheets and strips on the ground are not compared.")
    if figures.from_earlier_run and largest(figures.rungs, Change.WORSE):
        sentences.append(
            "The baseline has not met the new prints, so a fall under them may be a luckier attack. "
            "To settle that, give --baseline the earlier detector and not its run folder."
        )
    if kind is Change.BETTER and (weakness := weak_attack(attacks, basis)):
        sentences.append(f"A stronger attack may take some of the gain back: {weakness.clause}.")
    return Comparison(
        **dict(figures),
        kind=kind,
        headline=_headline(figures, kind, reason, basis.noun),
        sentences=sentences,
        next_step=_FOR_DOUBT[reason.doubt] if reason else _next_step(figures, kind, basis.noun),
        doubt=reason.doubt if reason else None,
    )


def _next_step(figures: ComparisonFigures, kind: Change, noun: Noun) -> str:
    cost = largest(figures.differences, Change.WORSE)
    if kind is Change.BETTER and cost:
        return f"{_NEXT_STEPS[kind]} First check that you can bear its cost: {movement(cost, noun)}."
    return _NEXT_STEPS[kind]


def largest(differences: Iterable[Difference], change: Change) -> Difference | None:
    """Of the differences that are shown to go that way, the one that goes furthest."""
    shown = [each for each in differences if each.change is change]
    return max(shown, key=lambda each: abs(each.points), default=None)


def movement(difference: Difference, noun: Noun) -> str:
    """As in `with no print, the share of cars found fell by 4.2 points (95% interval: 1.0 to 7.5)`."""
    names = {
        ComparedFigure.RECALL: f"the share of {noun.plural} found",
        ComparedFigure.PRECISION: "the share of boxes that are right",
        ComparedFigure.MAP: "the accuracy score mAP",
    }
    under = f"under {size_in_words(difference.size)} prints" if difference.size else "with no print"
    verb, sign = ("rose", 1) if difference.points > 0 else ("fell", -1)
    clause = f"{under}, {names[difference.figure]} {verb} by {abs(difference.points):.1f} points"
    points = difference.in_points
    if points.low is None or points.high is None:
        return clause
    least, most = sorted([sign * points.low, sign * points.high])
    return f"{clause} (95% interval: {least:z.1f} to {most:z.1f})"


def loss_left_open(figures: ComparisonFigures) -> float:
    """The largest fall, in points, that any interval reaches to."""
    return max(0, *(-100 * (each.difference.low or 0) for each in figures.differences))


def _decide(figures: ComparisonFigures, most_cost: float) -> Change:
    """Only a gain under attack makes it better. That may cost up to `most_cost` points of another figure."""
    gain = largest(figures.rungs, Change.BETTER)
    gained = gain.points if gain else 0
    bearable = max(min(gained, most_cost), _NEGLIGIBLE_POINTS)
    too_costly = [each for each in figures.differences if -each.points > bearable]
    if largest(too_costly, Change.WORSE):
        return Change.WORSE
    return Change.BETTER if gained > _NEGLIGIBLE_POINTS and not too_costly else Change.UNCLEAR


def _doubt(figures: ComparisonFigures, kind: Change) -> Reason | None:
    if any(each.difference.low is None for each in figures.differences):
        return Reason(Doubt.FEW_SOURCES, f"a comparison needs test images from {MIN_SOURCES} source scenes")
    if kind is not Change.WORSE and figures.baseline.white_box and not figures.detector.white_box:
        clause = "this detector gives no gradients, so it met a weaker attack than the baseline did"
        return Reason(Doubt.ONLY_TRANSFER, clause)
    return None


def _headline(figures: ComparisonFigures, kind: Change, reason: Reason | None, noun: Noun) -> str:
    name = figures.baseline.name
    if reason:
        return f"No clear change from the baseline, {name}: {reason.clause}."
    opening = "No clear change from" if kind is Change.UNCLEAR else f"{kind.capitalize()} than"
    return f"{opening} the baseline, {name}. {_both_figures(_deciding(figures, kind), noun)}"


def _deciding(figures: ComparisonFigures, kind: Change) -> Difference:
    """The difference that the headline gives. With no clear change, it is that of the largest print."""
    candidates = {Change.WORSE: figures.differences, Change.BETTER: figures.rungs, Change.UNCLEAR: []}
    return largest(candidates[kind], kind) or figures.rungs[-1]


def _both_figures(difference: Difference, noun: Noun) -> str:
    now, before = (f"{each.value or 0:.0%}" for each in (difference.detector, difference.baseline))
    if difference.size:
        return (
            f"With the worst printed or plain sheet of {size_in_words(difference.size)} on each "
            f"{noun.singular}, this detector finds {now} of the {noun.plural}, and the baseline {before}."
        )
    clauses = {
        ComparedFigure.RECALL: f"this detector finds {now} of the {noun.plural}, and the baseline {before}",
        ComparedFigure.PRECISION: f"{now} of this detector's boxes are right, and {before} of the baseline's",
        ComparedFigure.MAP: f"this detector's mAP is {now}, and the baseline's is {before}",
    }
    return f"With no print at all, {clauses[difference.figure]}."


def _how_sure(figures: ComparisonFigures, kind: Change, noun: Noun) -> list[str]:
    """The largest change that is shown each way, and what the intervals leave open."""
    gain = largest(figures.rungs, Change.BETTER) or largest(figures.clean, Change.BETTER)
    loss = largest(figures.differences, Change.WORSE)
    shown = [loss, gain] if kind is Change.WORSE else [gain, loss]
    clauses = [movement(each, noun) for each in shown if each]
    sentences = [f"{capitalised('. But '.join(clauses))}."] if clauses else []
    if kind is Change.UNCLEAR and loss_left_open(figures) >= _NEGLIGIBLE_POINTS:
        sentences.append(f"A loss of up to {loss_left_open(figures):.0f} points is not ruled out.")
    if not any(each.points for each in figures.differences):
        sentences.append("Every figure is the same for both.")
    return sentences


def _clean_recall(figures: ComparisonFigures, noun: Noun) -> str:
    recall = figures.clean_recall
    return (
        f"With no print, this detector finds {recall.detector.value or 0:.0%} of the {noun.plural}, and the "
        f"baseline {recall.baseline.value or 0:.0%}. Their score thresholds are "
        f"{figures.detector.threshold:g} and {figures.baseline.threshold:g}."
    )
