"""The verdict in everyday words, for the person who decides. "Hides" always means no box at all."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import control_name, worst_control
from lookdown.conclusions.decision import Decision
from lookdown.conclusions.doubts import TOO_LITTLE_EVIDENCE
from lookdown.conclusions.findings import harmful_control
from lookdown.conclusions.wording import capitalised, from_height, in_ten, size_in_words
from lookdown.results.answers import Rung
from lookdown.results.kinds import Harm, VerdictKind
from lookdown.results.scores import Scores
from lookdown.results.trials import PATCH, ScoredTrial
from lookdown.scenes.nouns import Kind, Noun, kind_of

_UNLABELLED = "The images have no labels, so what it misses with no attack is not known."
_MISSES_MANY = 0.75
"""Below this recall, what the detector misses by itself is the news."""
_HIDES_FEW = 0.05
_NOTICEABLE = 0.05
_MANY_MORE = 0.2


def headline(decision: Decision, rungs: Sequence[Rung], basis: Basis) -> str:
    """The answer in a sentence or two: what does what, at what size, and from how high."""
    trial, noun = decision.trial, basis.noun
    if decision.reason:
        return f"Inconclusive: {decision.reason.clause}."
    if decision.kind in (VerdictKind.DIGITAL, VerdictKind.NONE):
        up_to = f", up to {size_in_words(rungs[-1].size)}," if rungs else ""
        prints = f"No print that was tried{up_to} harms this detector."
        if decision.kind is VerdictKind.NONE:
            return f"{prints} A stronger attacker might."
        return f"{prints} A patch that is pasted into the image does: it {_effect(decision, basis)}."
    height = from_height(trial.view)
    threat = f"{_thing(trial, decision.treatment, noun)} {_effect(decision, basis)}"
    sentences = [f"{capitalised(threat)}, {height}." if height else f"{capitalised(threat)}."]
    if decision.kind is VerdictKind.PLAIN:
        sentences.append("An attacker needs no trained pattern.")
    elif decision.kind is VerdictKind.STEALTHY:
        sentences.append("A detector of patches does not notice it.")
    elif _hides(decision, basis) and (control := worst_control(trial, Harm.LOST)):
        cover = capitalised(_cover(control.name, noun))
        sentences.append(f"{cover} of that size hides {in_ten(control.scores.hidden or 0)}.")
    return " ".join(sentences)


def answer(
    decision: Decision, printed: Sequence[ScoredTrial], rungs: Sequence[Rung], basis: Basis
) -> list[str]:
    """What the headline needs beside it: the detector with no attack, how sure it is, and other threats."""
    sentences = [_with_no_attack(decision.trial.clean, basis.noun) if basis.labelled else _UNLABELLED]
    if decision.doubt in TOO_LITTLE_EVIDENCE:
        return [*sentences, "So these figures show neither that prints are a threat nor that they are none."]
    sentences.append(_how_sure(decision, basis))
    if not decision.trial.white_box:
        sentences.append(
            "This is a transfer attack: the prints were made on other detectors. An attacker who has this "
            "one's weights may do more."
        )
    sentences += _larger_print(decision, rungs)
    sentences += [
        each for trial in printed if trial is not decision.trial for each in _on_the_ground(trial, basis)
    ]
    return sentences + [each for trial in printed for each in _over_a_pass(trial, decision)]


def treatment_label(trial: ScoredTrial, treatment: str, noun: Noun) -> str:
    """A treatment in a few words, as in `2 x 1.3 m trained print`."""
    trained = "trained print" if trial.conditions else "pasted patch"
    what = trained if treatment == PATCH else _cover(treatment, noun)
    return f"{capitalised(what)}, {size_in_words(trial.size)}"


def _cover(name: str, noun: Noun) -> str:
    named = control_name(name, noun)
    return f"{named} paint" if name not in ("random", "tarp", "ground", "decoy") else named


def _thing(trial: ScoredTrial, treatment: str, noun: Noun) -> str:
    """What an attacker lays, and where."""
    size = size_in_words(trial.size)
    on_top = "on the roof" if kind_of(noun.singular) is Kind.VEHICLE else f"on top of each {noun.singular}"
    place = {
        "vehicle": on_top,
        "strips": f"in three strips on the ground round each {noun.singular}",
    }.get(trial.placement, "on the ground")
    if treatment != PATCH:
        return f"{_cover(treatment, noun)}, {size} {place},"
    if trial.size.unit == "diagonal" or trial.placement == "strips":
        return f"a printed sheet, {size} {place},"
    article = "an" if size.startswith(("8", "11 ", "18 ")) else "a"
    return f"{article} {size} printed sheet {place}"


def _loses(decision: Decision, basis: Basis) -> bool:
    """Whether the harm that the verdict rests on is lost targets, and not only false alarms."""
    return Harm.LOST in basis.shown(decision.scores)


def _hides(decision: Decision, basis: Basis) -> bool:
    return _loses(decision, basis) and (decision.scores.hidden or 0) >= _HIDES_FEW


def _effect(decision: Decision, basis: Basis) -> str:
    scores, noun = decision.scores, basis.noun
    if _hides(decision, basis):
        hides = f"hides {in_ten(scores.hidden or 0, noun)} from this detector"
        spoilt = (scores.lost or 0) - (scores.hidden or 0)
        return f"{hides} and gives {in_ten(spoilt)} a wrong box" if spoilt >= _MANY_MORE else hides
    if _loses(decision, basis):
        return f"makes this detector misplace or misname {in_ten(scores.lost or 0, noun)}"
    alarms = f"{scores.added_false_alarms:.1f} for each one laid"
    return f"makes this detector see {noun.plural} that are not there, {alarms}"


def _with_no_attack(clean: Scores, noun: Noun) -> str:
    recall = clean.recall or 0
    if recall < _MISSES_MANY:
        return f"Even with no attack, it misses {in_ten(1 - recall, noun)}."
    return f"With no attack, it finds {in_ten(recall, noun)}."


def _how_sure(decision: Decision, basis: Basis) -> str:
    scores = decision.scores
    if not _loses(decision, basis) and Harm.FALSE_ALARMS in basis.shown(scores):
        alarms = scores.estimate(Harm.FALSE_ALARMS)
        return (
            f"In {scores.images} test images, each print added {alarms.low:.1f} to {alarms.high:.1f} of them."
        )
    lost = scores.estimate(Harm.LOST)
    tested = basis.noun.counted(decision.trial.clean.targets_found)
    under = "" if _loses(decision, basis) else " to the worst print"
    how = ", hidden or wrongly boxed" if (scores.lost or 0) - (scores.hidden or 0) >= _NOTICEABLE else ""
    return (
        f"Of the {tested} that it found in this test, {lost.value or 0:.0%} were lost{under}{how}. "
        f"The true share is likely {lost.low or 0:.0%} to {lost.high or 0:.0%}."
    )


def _larger_print(decision: Decision, rungs: Sequence[Rung]) -> list[str]:
    worst = max(rungs, key=lambda rung: rung.lost or 0, default=None)
    if worst is None or (worst.lost or 0) < (decision.scores.lost or 0) + _NOTICEABLE:
        return []
    return [f"Under a {size_in_words(worst.size)} print, {worst.lost:.0%} are lost."]


def _on_the_ground(trial: ScoredTrial, basis: Basis) -> list[str]:
    """The chart is of prints on the targets, so harm from beside them needs its own words."""
    if trial.placement not in ("ground", "strips"):
        return []
    control = harmful_control(trial, basis)
    tried = [trial.patched, *([control.scores] if control else [])]
    thing = "Strips" if trial.placement == "strips" else "Sheets"
    sentences = []
    if losses := [each.lost or 0 for each in tried if Harm.LOST in basis.shown(each)]:
        sentences.append(f"{thing} on the ground make it lose {max(losses):.0%} of the {basis.noun.plural}.")
    if any(Harm.FALSE_ALARMS in basis.shown(each) for each in tried):
        sentences.append(f"{thing} on the ground make it see {basis.noun.plural} that are not there.")
    return sentences


def _over_a_pass(trial: ScoredTrial, decision: Decision) -> list[str]:
    featured = trial.patch == decision.trial.patch
    passes = trial.passes.get(decision.treatment if featured else PATCH)
    if passes is None or passes.lost_in_a_pass is None:
        return []
    under = "" if featured else f" under a {size_in_words(trial.size)} print"
    return [
        f"A tracker that watches for {passes.seconds:g} s loses {passes.lost_in_a_pass:.0%}{under}, "
        f"against {passes.lost_in_a_frame or 0:.0%} in one frame."
    ]
