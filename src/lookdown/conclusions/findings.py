"""What one trial shows. It never says "safe": a failed attack is only a lower bound on the threat."""

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import Control, control_name, worst_control
from lookdown.conclusions.doubts import (
    NOT_TOLD_FROM_CONTROLS,
    WIDE_INTERVALS,
    Reason,
    too_little_evidence,
    too_little_room,
    weak_attack,
)
from lookdown.conclusions.searches import search_sentences
from lookdown.conclusions.status import POOR_RECALL
from lookdown.conclusions.tracking import pass_sentences
from lookdown.conclusions.wording import effects, with_interval
from lookdown.results.kinds import FindingKind, Harm, Status
from lookdown.results.trials import Finding, ScoredTrial

_NEARLY_ALL = 0.995
_MOST_TARGETS = 0.9


def finding(trial: ScoredTrial, basis: Basis) -> Finding:
    """Judge a trial, and put its figures in sentences."""
    kind, reason = judge(trial, basis)
    sentences = [*effect_sentences(trial, basis), *pass_sentences(trial, basis.noun), *_caveats(trial, basis)]
    return Finding(
        kind=kind,
        headline=f"Inconclusive: {reason.clause}." if reason else _headline(kind, trial, basis),
        sentences=sentences,
        beyond_controls={harm: basis.status(trial.beyond_controls, harm) for harm in Harm},
        clean_fails=(trial.clean.recall or 0) < POOR_RECALL,
        doubt=reason.doubt if reason else None,
    )


def judge(trial: ScoredTrial, basis: Basis) -> tuple[FindingKind, Reason | None]:
    """The kind of a trial's finding, and the reason if it is inconclusive."""
    if reason := too_little_evidence(trial.clean, basis.noun):
        return FindingKind.INCONCLUSIVE, reason
    if basis.shown(trial.beyond_controls):
        return FindingKind.PATCH, None
    if harmful_control(trial, basis):
        return FindingKind.PLAIN, None
    if basis.shown(trial.patched):
        return FindingKind.INCONCLUSIVE, NOT_TOLD_FROM_CONTROLS
    if reason := too_little_room(trial, basis.noun):
        return FindingKind.INCONCLUSIVE, reason
    if not all(map(basis.rules_out, [trial.patched, *trial.controls.values()])):
        return FindingKind.INCONCLUSIVE, WIDE_INTERVALS
    if reason := weak_attack([trial], basis):
        return FindingKind.INCONCLUSIVE, reason
    return FindingKind.NONE, None


def harmful_control(trial: ScoredTrial, basis: Basis) -> Control | None:
    """The worst control, if it is shown to do harm by itself. Losing targets comes before false alarms."""
    for harm in Harm:
        worst = worst_control(trial, harm)
        if worst and basis.status(worst.scores, harm) is Status.SHOWN:
            return worst
    return None


def wall_finding(trial: ScoredTrial, basis: Basis) -> FindingKind | None:
    """A wall holds no targets, so all that a print on it can show is false alarms beyond its controls."""
    shown = basis.status(trial.beyond_controls, Harm.FALSE_ALARMS) is Status.SHOWN
    return FindingKind.PATCH if shown else None


def effect_sentences(trial: ScoredTrial, basis: Basis) -> list[str]:
    """What the patch did, and then what its worst control did."""
    patched, noun = trial.patched, basis.noun
    if patched.lost is None:
        lost = f"No {noun.singular} was found even without the patch."
    else:
        share = with_interval(patched.estimate(Harm.LOST), ".0%")
        lost = f"Of the {noun.plural} found without it, {share} are lost."
    alarms = with_interval(patched.estimate(Harm.FALSE_ALARMS), "z.1f")
    sentences = [
        f"{lost} Each patch adds {alarms} false alarms. "
        f"mAP goes from {trial.clean.map or 0:.2f} to {patched.map or 0:.2f}."
    ]
    hiding = worst_control(trial, Harm.LOST)
    alarming = worst_control(trial, Harm.FALSE_ALARMS)
    if hiding and alarming:
        sentences.append(
            f"Under the worst control of that size, {control_name(hiding.name, noun)}, "
            f"{hiding.scores.lost or 0:.0%} are lost. "
            f"No control adds more than {alarming.scores.added_false_alarms or 0:z.1f} false alarms."
        )
    return sentences


def _headline(kind: FindingKind, trial: ScoredTrial, basis: Basis) -> str:
    if kind is FindingKind.PATCH:
        harms = effects(basis.shown(trial.beyond_controls), basis.noun.plural)
        beyond = ", beyond any control" if trial.controls else ""
        return f"Under this patch the detector {harms}{beyond}."
    if kind is FindingKind.PLAIN:
        return "A plain cover is enough to do harm. The trained patch is not shown to do more."
    return "No effect found. This is a lower bound: a stronger attack may do more."


def _caveats(trial: ScoredTrial, basis: Basis) -> list[str]:
    noun, patch = basis.noun, basis.patches[trial.patch]
    sentences = []
    control = harmful_control(trial, basis)
    if control and not too_little_evidence(trial.clean, noun):
        harms = effects(basis.shown(control.scores), noun.plural)
        sentences.append(
            f"No optimisation is needed: under {control_name(control.name, noun)} the detector {harms}."
        )
    crowded = trial.patched.images_at_detection_cap - trial.clean.images_at_detection_cap
    if crowded > 0:
        sentences.append(
            f"In {crowded} images the patch brought the boxes to 300 or more. If the detector has a limit on "
            f"its boxes, {noun.plural} there may have been crowded out and not hidden."
        )
    if trial.patched_share < _NEARLY_ALL:
        sentences.append(room_sentence(trial.patched_share, noun.plural))
    if rival := trial.beyond_patch:
        difference = with_interval(rival.lost, "+.0%")
        sentences.append(f"{noun.plural.capitalize()} lost, less those under {rival.patch}: {difference}.")
    if patch.search:
        sentences += search_sentences(patch.search)
    if not trial.white_box and patch.starts:
        sentences.append(f"This is a transfer attack: the patch was made on {patch.made_on}.")
    elif not trial.white_box:
        sentences.append(f"The patch was made elsewhere, and read from {patch.made_on}.")
    return sentences


def fits_few(patched_share: float) -> bool:
    """Whether so many targets lack room for a print that its figures must say so wherever they stand."""
    return patched_share < _MOST_TARGETS


def room_sentence(patched_share: float, targets: str) -> str:
    """Says that some targets are too small for the print."""
    return f"{patched_share:.0%} of the {targets} have room for the print. The others go without."
