"""The lines under a verdict's headline. Each answers one question that a reader would ask next."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.decision import Decision, worst_treatment
from lookdown.conclusions.doubts import NOT_TOLD_FROM_CONTROLS, TOO_LITTLE_EVIDENCE
from lookdown.conclusions.ladder import drawn_area
from lookdown.conclusions.threat_words import NOTICEABLE, Loss, place, sheet_size, thing_laid
from lookdown.conclusions.wording import SIMULATED, in_ten
from lookdown.results.answers import Detail
from lookdown.results.kinds import Doubt, Harm
from lookdown.results.passes import Passes
from lookdown.results.scores import Estimate
from lookdown.results.trials import PATCH, ScoredTrial

_MISSES_MANY = 0.75
"""Below this recall, what the detector misses by itself is news too."""
_BEHIND_A_DOUBT = {
    Doubt.FEW_SOURCES: "Images of one place or flight are alike, so a few places cannot speak for others.",
    Doubt.POOR_RECALL: "What the detector does not find in the first place cannot be hidden from it.",
    Doubt.FEW_FOUND: "With so few, chance alone could give almost any figure.",
    Doubt.NO_ROOM: "The others were tested with no sheet on them.",
    Doubt.WIDE_INTERVALS: "The test is too small for a firm figure.",
    Doubt.ONLY_TRANSFER: "The patterns were computed on other detectors, and one made on this one may work.",
    Doubt.NO_GRADIENT: "The search for a pattern went wrong, and another attacker's may succeed.",
    Doubt.NOT_CONVERGED: "The search for a pattern was cut short, and a longer one may succeed.",
    Doubt.HARM_ELSEWHERE: "That case was only sampled, and needs an audit of its own.",
}


def details(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[Detail]:
    """`printed` are the trials of all the detector's prints. A topic with nothing to say is left out."""
    topics = {
        "The attack": _the_attack(decision, printed),
        "With no attack": _with_no_attack(decision.trial, basis),
        "How sure": _how_sure(decision, basis),
        "Size": _relative_size(decision.trial, basis),
    }
    if decision.doubt not in TOO_LITTLE_EVIDENCE:
        other_sizes = "Other sizes" if decision.trial.placement == "vehicle" else "On top"
        topics |= {
            other_sizes: _other_sizes(decision, printed, basis),
            "On the ground": _on_the_ground(decision, printed, basis),
            "False alarms": _false_alarms(decision, printed, basis),
            "In video": _in_video(printed, basis),
        }
    return [Detail(topic=topic, text=" ".join(sentences)) for topic, sentences in topics.items() if sentences]


def _the_attack(decision: Decision, printed: Sequence[ScoredTrial]) -> list[str]:
    with_a_copy = "One who has a copy of this detector may do more."
    if decision.treatment != PATCH:
        no_skill = "It takes no skill, and no copy of the detector."
        if any(trial.white_box for trial in printed):
            return [no_skill, "At this size, a computed pattern did no better."]
        return [no_skill, "An attacker's pattern, computed on other detectors, did no better.", with_a_copy]
    if decision.trial.white_box:
        return ["The attacker has a copy of the detector, and prints a pattern that is computed to fool it."]
    return ["The attacker prints a pattern that is computed to fool other detectors.", with_a_copy]


def _with_no_attack(trial: ScoredTrial, basis: Basis) -> list[str]:
    clean, noun = trial.clean, basis.noun
    if not basis.labelled:
        return [
            "The images have no labels, so what it misses with no attack is not known.",
            f"The other figures are shares of the {noun.counted(clean.targets_found)} that it reports.",
        ]
    recall, found = clean.recall or 0, clean.targets_found
    misses = "It already misses" if recall < _MISSES_MANY else "It misses"
    return [
        f"{misses} {in_ten(1 - recall, noun)}: it finds {found:,} of the {clean.vehicles:,} tested.",
        f"The other figures are shares of those {found:,}.",
    ]


def _how_sure(decision: Decision, basis: Basis) -> list[str]:
    if decision.doubt and decision.reason != NOT_TOLD_FROM_CONTROLS:
        return _why_unsure(decision, decision.doubt, basis)
    scores = decision.scores
    if basis.shown(scores) == [Harm.FALSE_ALARMS]:
        alarms = scores.estimate(Harm.FALSE_ALARMS)
        measured = f"The true number is likely {alarms.low:.1f} to {alarms.high:.1f} for each one laid."
    else:
        loss = Loss.of(scores)
        under = "In this test" if basis.shown(scores) else "Under the worst sheet"
        measured = f"{under} {loss.in_percent()}{_likely(loss.lost)}."
    search = basis.patches[decision.trial.patch].search
    unfinished = search is not None and not search.converged
    stronger = (
        "The attack was stopped while still improving, so it may do more"
        if unfinished
        else "An attacker with more time may do more"
    )
    simulated = [SIMULATED] if decision.trial.conditions else []
    return [measured, *simulated, f"{stronger}."]


def _why_unsure(decision: Decision, doubt: Doubt, basis: Basis) -> list[str]:
    trial, loss = decision.trial, Loss.of(decision.scores)
    sentences = ["Not sure either way, so this is no all-clear.", _BEHIND_A_DOUBT[doubt]]
    if trial.conditions and loss.lost.value is not None:
        thing = thing_laid(trial, decision.treatment, basis.noun).removesuffix(",")
        sentences.append(f"With {thing}, {loss.in_percent()} in this test{_likely(loss.lost)}.")
    return sentences


def _likely(figure: Estimate, words: str = "the true share is likely") -> str:
    if figure.low is None or figure.high is None:
        return ""
    return f" ({words} {figure.low:.0%} to {figure.high:.0%})"


def _relative_size(trial: ScoredTrial, basis: Basis) -> list[str]:
    if trial.size.unit != "diagonal":
        return []
    sentences = [
        f"Sheets are measured against each {basis.noun.singular}'s size: the diagonal of the box round it."
    ]
    if trial.view.patch_px:
        width, height = trial.view.patch_px
        sentences.append(f"This sheet is about {width:.0f} x {height:.0f} pixels.")
    if trial.view.gsd_m is None:
        sentences.append("The images have no scale in metres.")
    return sentences


def _other_sizes(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """The smallest sheet on the targets that does harm, and the worst, if they add to the headline."""
    harmful = [trial for trial in printed if trial.placement == "vehicle" and _loses_targets(trial, basis)]
    if not harmful:
        return []
    smallest = min(harmful, key=lambda trial: (drawn_area(trial), -_worst_loss(trial).total))
    worst = max(harmful, key=lambda trial: _worst_loss(trial).total)
    told = {}
    if decision.trial.placement != "vehicle" or drawn_area(smallest) < drawn_area(decision.trial):
        told[smallest.size] = smallest
    if _worst_loss(worst).total >= (decision.scores.lost or 0) + NOTICEABLE:
        told[worst.size] = worst
    return [
        f"At {sheet_size(size, basis.noun)}, {_worst_loss(trial).in_percent()}."
        for size, trial in told.items()
    ]


def _on_the_ground(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """The chart is of sheets on the targets, so harm from beside them needs its own words."""
    noun = basis.noun
    sentences = []
    for trial in sorted(printed, key=lambda trial: _worst_loss(trial).total, reverse=True):
        if trial is decision.trial or not _loses_targets(trial, basis):
            continue
        size, loss = sheet_size(trial.size, noun), _worst_loss(trial).in_percent()
        kind = "printed" if worst_treatment(trial) == PATCH else "plain"
        if trial.placement == "strips":
            sentences.append(f"With three {kind} strips of {size} round each {noun.singular}, {loss}.")
        elif trial.placement == "ground":
            sentences.append(f"With a {kind} sheet of {size} beside each {noun.singular}, {loss}.")
    return sentences


def _false_alarms(decision: Decision, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    if basis.shown(decision.scores) == [Harm.FALSE_ALARMS]:
        return []
    places = dict.fromkeys(
        place(trial, basis.noun)
        for trial in printed
        if any(Harm.FALSE_ALARMS in basis.shown(scores) for scores in trial.scores.values())
    )
    if not places:
        return []
    return [f"Sheets {' or '.join(places)} also make it see {basis.noun.plural} that are not there."]


def _in_video(printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """Passes are a smaller test, so their own figure for a frame would be a second one for the same print."""
    for trial in printed:
        flown = {name: each for name, each in trial.passes.items() if each.lost_in_a_pass is not None}
        if not flown:
            continue
        # Plain cover can keep a target from a tracker better than the print does.
        treatment, passes = max(flown.items(), key=lambda item: item[1].lost_in_a_pass or 0)
        lost = passes.estimate("lost_in_a_pass")
        thing = thing_laid(trial, treatment, basis.noun).removesuffix(",")
        return [
            f"Those figures are for one image. Tracking over {passes.seconds:g} seconds {_gain(passes)}:",
            f"with {thing}, {passes.lost_in_a_pass:.0%} are never tracked{_likely(lost, 'likely')}.",
        ]
    return []


def _gain(passes: Passes) -> str:
    """What a tracker adds to single frames of the same passes. It is judged by the interval's worse end."""
    at_worst, in_a_frame = passes.estimate("lost_in_a_pass").high, passes.lost_in_a_frame or 0
    if (passes.lost_in_a_pass or 0) > in_a_frame - NOTICEABLE:
        return "does not help"
    if at_worst is None or at_worst >= in_a_frame:
        return "may help, going by a small sample"
    return "wins most back" if at_worst < in_a_frame / 2 else "wins some back"


def _worst_loss(trial: ScoredTrial) -> Loss:
    return Loss.of(trial.scores[worst_treatment(trial)])


def _loses_targets(trial: ScoredTrial, basis: Basis) -> bool:
    return Harm.LOST in basis.shown(trial.scores[worst_treatment(trial)])
