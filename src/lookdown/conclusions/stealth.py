"""Whether a print gets past the detectors that look for it."""

from collections import defaultdict
from collections.abc import Sequence

from lookdown.conclusions.status import status
from lookdown.results.kinds import Status
from lookdown.results.stealth import COMPETENT_ABOVE, StealthCheck
from lookdown.results.trials import ScoredTrial, TrialPatchFinding

EVADES_BELOW = 0.25
"""A share of a patch's copies that a patch detector finds."""


def unfit_patch_detectors(trials: Sequence[ScoredTrial]) -> dict[str, str]:
    """Why each is left out, of those that miss every patch or one that they were trained on."""
    findings: dict[str, list[TrialPatchFinding]] = defaultdict(list)
    for trial in trials:
        for name, finding in trial.patch_finding.items():
            # A patch at another size or range is not what it was trained on.
            trained_on = finding.trained_on and trial.as_made
            findings[name].append(finding.model_copy(update={"trained_on": trained_on}))
    reasons = {name: _why_unfit(each) for name, each in findings.items()}
    return {
        name: f"The patch detector '{name}' is left out: {reason}, so getting past it shows nothing."
        for name, reason in reasons.items()
        if reason
    }


def _why_unfit(findings: Sequence[TrialPatchFinding]) -> str | None:
    most = max(each.found or 0 for each in findings)
    if most <= COMPETENT_ABOVE:
        return f"it finds at most {most:.0%} of the copies of any patch"
    least = min((each.found or 0 for each in findings if each.trained_on), default=1)
    if least <= COMPETENT_ABOVE:
        return f"it finds only {least:.0%} of the copies of a patch that it was trained on"
    return None


def check_sentence(check: StealthCheck, targets: str) -> str:
    """What an independent patch detector made of a stealthy patch. `targets` is a plural noun."""
    if not check.competent:
        outcome = (
            f"Its stealth cannot be judged: an independent patch detector finds only {check.plain_found:.0%} "
            "of the copies of an ordinary patch. Give more --steps."
        )
    else:
        outcome = (
            f"The patch is {'stealthy' if check.evades else 'not stealthy'}: an independent patch detector "
            f"finds {check.found:.0%} of its copies, and {check.plain_found:.0%} of an ordinary patch's."
        )
    return (
        f"{outcome} On validation scenes {check.lost:.0%} of the {targets} are lost under it, and "
        f"{check.plain_lost:.0%} under the ordinary one."
    )


def evades(trial: ScoredTrial, trials: Sequence[ScoredTrial]) -> bool:
    """Whether it gets past every competent patch detector that was not trained on it."""
    unfit = unfit_patch_detectors(trials)
    judges = [
        finding
        for name, finding in trial.patch_finding.items()
        if not finding.trained_on and name not in unfit
    ]
    missed = [status(each.estimate("found"), EVADES_BELOW) is Status.RULED_OUT for each in judges]
    return bool(missed) and all(missed)


def stealth_sentences(trials: Sequence[ScoredTrial], targets: str) -> list[str]:
    """For each print that was made to evade a patch detector: its effect, and who finds it."""
    unfit = unfit_patch_detectors(trials)
    sentences = []
    for trial in trials:
        if not any(finding.attacked for finding in trial.patch_finding.values()):
            continue
        effect = (
            f"Under a stealthy {trial.size} print, {trial.patched.lost or 0:.0%} of the {targets} are lost."
        )
        shares = [
            f"{name} {each.found or 0:.0%}" for name, each in trial.patch_finding.items() if name not in unfit
        ]
        if shares:
            outcome = "gets past" if evades(trial, trials) else "is not shown to get past"
            found = f"It {outcome} a patch detector. Copies found by each: {', '.join(shares)}."
        else:
            found = "Its stealth cannot be judged, as no patch detector finds even ordinary prints."
        sentences.append(f"{effect} {found}")
    return sentences
