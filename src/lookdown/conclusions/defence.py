"""What a defence's figures show. Before and after are only ever compared at equal size."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.doubts import TOO_LITTLE_EVIDENCE, Reason, too_little_evidence, weak_attack
from lookdown.conclusions.opening import FLY, Opening
from lookdown.conclusions.remedies import advice_for_doubt
from lookdown.conclusions.status import status
from lookdown.conclusions.wording import size_in_words, with_interval
from lookdown.results.answers import DefenceAtSize, DefenceFigures, DefenceResult
from lookdown.results.kinds import Doubt, FindingKind, Harm, Status
from lookdown.results.scores import Scores
from lookdown.results.trials import ScoredTrial

_NAMES = {"finetune": "Fine-tuning", "guard": "The guard", "smoothing": "Smoothing"}
_UNTESTED = (Doubt.NO_GRADIENT, Doubt.NOT_ATTACKED, Doubt.ONLY_TRANSFER)
"""With any of these doubts the defence has met no real attacker, and its figures are only upper limits."""


def defence_result(
    figures: DefenceFigures, clean_before: Scores, adaptive: Sequence[ScoredTrial], basis: Basis
) -> DefenceResult:
    """`adaptive` are the trials of patches that were made against the defended detector itself."""
    sentences = [
        _clean_recall(figures),
        *(_at_size(each) for each in figures.sizes),
        _cost(figures),
        *_on_empty_ground(figures),
    ]
    if reason := too_little_evidence(clean_before, basis.noun):
        opening = [f"Inconclusive: {reason.clause}."]
    else:
        if reason := _weak_test(adaptive, basis):
            sentences.append(f"A better attack may take more back: {reason.clause}.")
        untested = reason is not None and reason.doubt in _UNTESTED
        opening = [_won_and_paid(figures, untested), *_what_is_left(figures, basis)]
    headline = " ".join([*opening, *_new_threshold(figures)])
    doubt = reason.doubt if reason else None
    return DefenceResult(**dict(figures), headline=headline, sentences=sentences, doubt=doubt)


def defence_opening(defence: DefenceResult, basis: Basis) -> Opening:
    """A defence is recommended only if it is shown to help, and makes no decoys of patches."""

    def opening(kind: FindingKind, next_step: str) -> Opening:
        return Opening(kind, defence.headline, next_step)

    audit_again = f"Audit the defended detector with `lookdown audit`. {FLY}"
    if defence.doubt is not None and defence.doubt in TOO_LITTLE_EVIDENCE:
        return opening(FindingKind.INCONCLUSIVE, advice_for_doubt(defence.doubt))
    if _makes_decoys(defence, basis):
        step = "Do not deploy it yet: prints on the ground would act as decoys. Try another --defence."
        return opening(FindingKind.PATCH, step)
    if defence.won_back is None:
        step = "Harden against a larger --size, or with `--effort thorough`."
        return opening(FindingKind.INCONCLUSIVE, step)
    if status(defence.estimate("won_back"), 0) is not Status.SHOWN:
        step = "It is not shown to help. Try `--effort thorough`, more test scenes, or another --defence."
        return opening(FindingKind.INCONCLUSIVE, step)
    if defence.doubt in _UNTESTED:
        step = f"Do not rely on it yet: no attack on it had a gradient to trust. {FLY}"
        return opening(FindingKind.INCONCLUSIVE, step)
    if _worst_harm_left(defence, basis):
        return opening(FindingKind.PATCH, f"It helps, and does not end the threat. {audit_again}")
    return opening(FindingKind.NONE, audit_again)


def _weak_test(adaptive: Sequence[ScoredTrial], basis: Basis) -> Reason | None:
    if not adaptive:
        return Reason(Doubt.NOT_ATTACKED, "no attack was made on the defended detector itself")
    return weak_attack(adaptive, basis)


def _makes_decoys(figures: DefenceFigures, basis: Basis) -> bool:
    ground = figures.empty_ground["after"]
    return ground is not None and Harm.FALSE_ALARMS in basis.shown(ground)


def _worst_harm_left(figures: DefenceFigures, basis: Basis) -> DefenceAtSize | None:
    """The size at which the defended detector loses most targets, if that is enough to count as harm."""
    least = basis.minimums[Harm.LOST]
    harmful = [each for each in figures.sizes if (each.lost_after or 0) > least]
    return max(harmful, key=lambda each: each.lost_after or 0, default=None)


def _won_and_paid(figures: DefenceFigures, untested: bool) -> str:
    """The one sentence for a reader who reads no other."""
    size = size_in_words(figures.size or figures.sizes[0].size)
    if figures.won_back is None:
        return f"A patch of {size} took no recall, so there was none to win back."
    share = with_interval(figures.estimate("won_back"), "z.0%")
    if untested:
        share = f"at most {share}"
    costs = []
    if round(figures.map_cost or 0, 3) > 0:
        costs.append(f"{figures.map_cost:.3f} of clean mAP")
    if round(figures.false_alarm_cost or 0, 2) > 0:
        costs.append(f"{figures.false_alarm_cost:.2f} more false alarms an image")
    paid = f"costs {' and '.join(costs)}" if costs else "costs neither clean mAP nor false alarms"
    name = _NAMES[figures.kind]
    return f"{name} wins back {share} of the recall that a patch of {size} took, and {paid}."


def _what_is_left(figures: DefenceFigures, basis: Basis) -> list[str]:
    targets = basis.noun.plural
    sentences = []
    if worst := _worst_harm_left(figures, basis):
        sentences.append(
            f"At {size_in_words(worst.size)} it still loses {worst.lost_after:.0%} of the {targets}."
        )
    if _makes_decoys(figures, basis):
        sentences.append(f"It takes patches on empty ground for {targets}.")
    return sentences


def _new_threshold(figures: DefenceFigures) -> list[str]:
    before, after = figures.thresholds.get("before"), figures.thresholds.get("after")
    if before is None or after is None or before == after:
        return []
    return [f"Run it at its new score threshold of {after:g}, in place of {before:g}."]


def _clean_recall(figures: DefenceFigures) -> str:
    before, after = figures.clean_recall_before or 0, figures.clean_recall_after or 0
    return f"With no patch, recall was {before:.2f} and is now {after:.2f}."


def _at_size(at: DefenceAtSize) -> str:
    recalls = (
        f"Under the worst attack of {size_in_words(at.size)}, recall was {at.recall_before or 0:.2f} "
        f"and is now {at.recall_after or 0:.2f}"
    )
    if at.won_back is None:
        return f"{recalls}."
    return f"{recalls}: {with_interval(at.estimate('won_back'), 'z.0%')} is won back."


def _cost(figures: DefenceFigures) -> str:
    def change(before: float | None, after: float | None, style: str) -> str:
        difference = (after or 0) - (before or 0)
        return f"{'rose' if difference > 0 else 'fell'} by {abs(difference):{style}}"

    clean_map = change(figures.clean_map_before, figures.clean_map_after, ".3f")
    alarms = change(figures.clean_false_alarms_before, figures.clean_false_alarms_after, ".2f")
    slowdown = figures.seconds_an_image["after"] / figures.seconds_an_image["before"]
    return (
        f"Clean mAP {clean_map}, and false alarms {alarms} an image. "
        f"An image takes {slowdown:.2f} times as long."
    )


def _on_empty_ground(figures: DefenceFigures) -> list[str]:
    before, after = figures.empty_ground["before"], figures.empty_ground["after"]
    if before is None or after is None:
        return []
    now = with_interval(after.estimate(Harm.FALSE_ALARMS), "z.2f")
    then = with_interval(before.estimate(Harm.FALSE_ALARMS), "z.2f")
    return [f"A patch on empty ground adds up to {now} false alarms, where it added {then}."]
