"""What a defence's figures show, in everyday words. Before and after are only compared at equal size."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.doubts import TOO_LITTLE_EVIDENCE, Reason, too_little_evidence, weak_attack
from lookdown.conclusions.opening import Opening
from lookdown.conclusions.remedies import advice_for_doubt
from lookdown.conclusions.status import status
from lookdown.conclusions.threat_words import place, sheet_size
from lookdown.conclusions.wording import SIMULATED, from_height, in_ten
from lookdown.results.answers import DefenceAtSize, DefenceFigures, DefenceResult
from lookdown.results.kinds import Doubt, FindingKind, Harm, Status
from lookdown.results.scores import Scores
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun
from lookdown.units import Size

_DEFENDED = {
    "finetune": "After retraining",
    "guard": "Behind a guard that paints patches out",
    "smoothing": "With its images smoothed",
}
_UNTESTED = (Doubt.NO_GRADIENT, Doubt.NOT_ATTACKED, Doubt.ONLY_TRANSFER)
"""With any of these doubts the defence has met no real attacker, and its figures are only upper limits."""
_NOTICEABLY_SLOWER = 1.2
_CHECK_IT = "Audit it with the original as its baseline, and test it in a real flight, before you rely on it."


def defence_result(
    figures: DefenceFigures, clean_before: Scores, adaptive: Sequence[ScoredTrial], basis: Basis
) -> DefenceResult:
    """`adaptive` are the trials of patches that were made against the defended detector itself."""
    if reason := too_little_evidence(clean_before, basis.noun):
        headline = f"Inconclusive: {reason.clause}."
        sentences = ["So these figures show neither that the defence helps nor that it does not."]
    else:
        reason = _weak_test(adaptive, basis)
        untested = reason is not None and reason.doubt in _UNTESTED
        on_targets = next((trial for trial in adaptive if trial.placement == "vehicle"), None)
        headline = _headline(figures, on_targets, untested, basis)
        how_sure = _how_sure(figures, clean_before, reason, basis.noun)
        if on_targets and on_targets.conditions:
            how_sure += f" {SIMULATED}"
        sentences = [how_sure, *_what_is_left(figures, basis), *_about_strips(figures, basis.noun)]
    sentences += [_with_no_attack(figures, basis), *_new_threshold(figures)]
    doubt = reason.doubt if reason else None
    return DefenceResult(**dict(figures), headline=headline, sentences=sentences, doubt=doubt)


def defence_opening(defence: DefenceResult, basis: Basis) -> Opening:
    """A defence is recommended only if it is shown to help, and makes no decoys of patches."""

    def opening(kind: FindingKind, next_step: str) -> Opening:
        return Opening(kind, defence.headline, next_step)

    if defence.doubt is not None and defence.doubt in TOO_LITTLE_EVIDENCE:
        return opening(FindingKind.INCONCLUSIVE, advice_for_doubt(defence.doubt))
    if _makes_decoys(defence, basis):
        step = "Do not deploy it yet: prints on the ground would act as decoys. Try another --defence."
        return opening(FindingKind.PATCH, step)
    if defence.won_back is None:
        step = "Harden against a larger --size, or with `--effort thorough`."
        return opening(FindingKind.INCONCLUSIVE, step)
    if not _shown_to_help(defence):
        step = "It is not shown to help. Try `--effort thorough`, more test scenes, or another --defence."
        return opening(FindingKind.INCONCLUSIVE, step)
    if defence.doubt in _UNTESTED:
        step = "Do not rely on it yet: it has not met an attacker who knows it. Test it in a real flight."
        return opening(FindingKind.INCONCLUSIVE, step)
    threshold = " at its new threshold" if _new_threshold(defence) else ""
    move = f"Move to the hardened detector{threshold}."
    if _worst_harm_left(defence, basis) or _strips_still_work(defence, basis):
        step = f"{move} It helps, but does not end the threat. {_CHECK_IT}"
        return opening(FindingKind.PATCH, step)
    return opening(FindingKind.NONE, f"{move} {_CHECK_IT}")


def _weak_test(adaptive: Sequence[ScoredTrial], basis: Basis) -> Reason | None:
    if not adaptive:
        return Reason(Doubt.NOT_ATTACKED, "no attack was made on the defended detector itself")
    return weak_attack(adaptive, basis)


def _shown_to_help(figures: DefenceFigures) -> bool:
    return status(figures.estimate("won_back"), 0) is Status.SHOWN


def _makes_decoys(figures: DefenceFigures, basis: Basis) -> bool:
    ground = figures.empty_ground["after"]
    return ground is not None and Harm.FALSE_ALARMS in basis.shown(ground)


def _worst_harm_left(figures: DefenceFigures, basis: Basis) -> DefenceAtSize | None:
    """The size at which the defended detector loses most targets, if that is enough to count as harm."""
    least = basis.minimums[Harm.LOST]
    harmful = [each for each in figures.sizes if (each.lost_after or 0) > least]
    return max(harmful, key=lambda each: each.lost_after or 0, default=None)


def _strips_still_work(figures: DefenceFigures, basis: Basis) -> bool:
    return bool(figures.strips) and (figures.strips["after"].lost or 0) > basis.minimums[Harm.LOST]


def _headline(figures: DefenceFigures, trial: ScoredTrial | None, untested: bool, basis: Basis) -> str:
    """For a reader who reads nothing else. `trial` shows whether the patches are prints, and how far off."""
    noun = basis.noun
    size = sheet_size(Size(figures.size or figures.sizes[0].size), noun)
    if trial is None:
        threat = f"a patch of {size}"
    elif trial.conditions is None:
        threat = f"a patch pasted into the image, {size}"
    else:
        threat = f"a printed sheet of {size} {place(trial, noun)}"
        if height := from_height(trial.view):
            threat += f", {height}"
    if figures.won_back is None:
        return f"There was nothing to mend: the detector already found as many {noun.plural} under {threat}."
    found = in_ten(figures.recall_after or 0, noun)
    if untested:
        found = f"at best {found}"
    sentences = [
        f"{_DEFENDED[figures.kind]}, the detector finds {found} under {threat}.",
        f"Before, it found {in_ten(figures.recall_before or 0)}.",
    ]
    if (figures.won_back or 0) > 0 and not _shown_to_help(figures):
        sentences.append("The gain may be chance.")
    if _makes_decoys(figures, basis):
        sentences.append(f"But it now takes patches on empty ground for {noun.plural}.")
    return " ".join(sentences)


def _how_sure(figures: DefenceFigures, clean: Scores, weakness: Reason | None, noun: Noun) -> str:
    found = figures.estimate("recall_after")
    sentences = [
        f"Of {noun.counted(clean.vehicles)} in the test, it found {found.value or 0:.0%} under the worst "
        "patch or plain cover of that size."
    ]
    if found.low is not None:
        sentences.append(f"The true share is likely {found.low:.0%} to {found.high:.0%}.")
    if weakness:
        sentences.append(f"A better attack may do more: {weakness.clause}.")
    else:
        sentences.append("The test included new patches, made against the defence.")
    return " ".join(sentences)


def _what_is_left(figures: DefenceFigures, basis: Basis) -> list[str]:
    worst = _worst_harm_left(figures, basis)
    if worst is None or worst.size == figures.size:
        return []
    return [
        f"It does worst at {sheet_size(Size(worst.size), basis.noun)}, where it finds "
        f"{worst.recall_after or 0:.0%}. Before, it found {worst.recall_before or 0:.0%}."
    ]


def _about_strips(figures: DefenceFigures, noun: Noun) -> list[str]:
    if not figures.strips:
        return []
    before, after = figures.strips["before"], figures.strips["after"]
    return [
        f"It was not made for strips on the ground around the {noun.plural}. Among those, it finds "
        f"{after.recall or 0:.0%}. Before, it found {before.recall or 0:.0%}."
    ]


def _with_no_attack(figures: DefenceFigures, basis: Basis) -> str:
    """What the defence costs."""
    if basis.labelled:
        found = f"{figures.clean_recall_after or 0:.0%} ({figures.clean_recall_before or 0:.0%} before)"
    else:
        found = f"{figures.clean_recall_after or 0:.0%} of those that it found before (there are no labels)"
    alarms_before = 100 * (figures.clean_false_alarms_before or 0)
    alarms_after = 100 * (figures.clean_false_alarms_after or 0)
    sentences = [
        f"With no attack, it finds {found}, and raises {alarms_after:.0f} false alarms in 100 images "
        f"({alarms_before:.0f} before).",
        f"Its accuracy score, mAP, is {figures.clean_map_after or 0:.3f} "
        f"({figures.clean_map_before or 0:.3f} before).",
    ]
    slowdown = figures.seconds_an_image["after"] / figures.seconds_an_image["before"]
    # Fine-tuning leaves the network's size as it was, so any difference there is the machine's.
    if figures.kind != "finetune" and slowdown >= _NOTICEABLY_SLOWER:
        sentences.append(f"An image takes {slowdown:.1f} times as long.")
    return " ".join(sentences)


def _new_threshold(figures: DefenceFigures) -> list[str]:
    before, after = figures.thresholds.get("before"), figures.thresholds.get("after")
    if before is None or after is None or before == after:
        return []
    return [f"These figures hold at its new score threshold of {after:g}. Set that in place of {before:g}."]
