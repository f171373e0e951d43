"""The verdict in everyday words, for the person who decides. "Hides" always means no box at all."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import control_name, worst_control
from lookdown.conclusions.decision import Decision
from lookdown.conclusions.doubts import TOO_LITTLE_EVIDENCE
from lookdown.conclusions.wording import capitalised, from_height, in_ten, size_in_words
from lookdown.results.answers import Rung
from lookdown.results.kinds import Harm, VerdictKind
from lookdown.results.scores import Scores
from lookdown.results.trials import PATCH, ScoredTrial
from lookdown.scenes.nouns import Kind, Noun, kind_of

_MISSES_MANY = 0.75
"""Below this recall, what the detector misses by itself is the news."""
_HIDES_FEW = 0.05
_NOTICEABLE = 0.05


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
    """What the headline needs beside it: the detector with no attack, how sure it is, and other attackers."""
    sentences = [_with_no_attack(decision.trial.clean, basis.noun)]
    if decision.doubt in TOO_LITTLE_EVIDENCE:
        return [*sentences, "So these figures show neither that prints are a threat nor that they are none."]
    sentences.append(_how_sure(decision, basis))
    sentences += _other_attackers(decision, rungs, basis.noun)
    return sentences + [each for trial in printed for each in _over_a_pass(trial, decision, basis.noun)]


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
        return f"hides {in_ten(scores.hidden or 0, noun)} from this detector"
    if _loses(decision, basis):
        return f"makes this detector misplace or misname {in_ten(scores.lost or 0, noun)}"
    alarms = f"{scores.added_false_alarms:.1f} for each one laid"
    return f"makes this detector see {noun.plural} that are not there, {alarms}"


def _with_no_attack(clean: Scores, noun: Noun) -> str:
    recall = clean.recall or 0
    if recall < _MISSES_MANY:
        return (
            f"Even with no attack, it misses {in_ten(1 - recall, noun)}. Other shares are of those it finds."
        )
    return f"With no attack it finds {in_ten(recall, noun)}. Other shares are of those it finds."


def _how_sure(decision: Decision, basis: Basis) -> str:
    scores, noun = decision.scores, basis.noun
    tested = noun.counted(decision.trial.clean.targets_found)
    if not _loses(decision, basis) and Harm.FALSE_ALARMS in basis.shown(scores):
        alarms = scores.estimate(Harm.FALSE_ALARMS)
        return f"That is likely {alarms.low:.1f} to {alarms.high:.1f}, from a test on {scores.images} images."
    lost = scores.estimate(Harm.LOST)
    share = f"{lost.value or 0:.0%} are lost"
    if (scores.lost or 0) - (scores.hidden or 0) >= _NOTICEABLE:
        share = f"Counting wrong or badly placed boxes too, {share}"
    elif not _loses(decision, basis):
        share = f"Under the worst print, {share}" if decision.trial.conditions else f"When pasted, {share}"
    else:
        share = f"In all, {share}"
    return f"{share}: likely {lost.low or 0:.0%} to {lost.high or 0:.0%}, from a test on {tested}."


def _other_attackers(decision: Decision, rungs: Sequence[Rung], noun: Noun) -> list[str]:
    """One who brings the largest print, and one who has no copy of the detector."""
    sentences = []
    worst = max(rungs, key=lambda rung: rung.lost or 0, default=None)
    if worst and (worst.lost or 0) >= (decision.scores.lost or 0) + _NOTICEABLE:
        sentences.append(f"Under a trained {size_in_words(worst.size)} print, {worst.lost:.0%} are lost.")
    blind = [rung for rung in rungs if rung.lost_without_weights is not None]
    rung = next((each for each in blind if each.size == decision.trial.size), blind[-1] if blind else None)
    if rung:
        at = "" if rung.size == decision.trial.size else f", with {size_in_words(rung.size)}"
        sentences.append(
            f"An attacker with no copy of the detector manages {rung.lost_without_weights:.0%}{at}."
        )
    return sentences


def _over_a_pass(trial: ScoredTrial, decision: Decision, noun: Noun) -> list[str]:
    passes = trial.passes.get(decision.treatment if trial.patch == decision.trial.patch else PATCH)
    if passes is None or passes.lost_in_a_pass is None:
        return []
    under = "" if trial.patch == decision.trial.patch else f" under a {size_in_words(trial.size)} print"
    return [
        f"Over a {passes.seconds:g} s pass with a tracker, {passes.lost_in_a_pass:.0%} stay lost{under}, "
        f"against {passes.lost_in_a_frame or 0:.0%} in each frame."
    ]
