"""Whether a print gets past the detectors that look for it."""

from collections.abc import Sequence

from lookdown.conclusions.status import status
from lookdown.results.kinds import Status
from lookdown.results.trials import ScoredTrial

EVADES_BELOW = 0.25
COMPETENT_ABOVE = 0.5
"""Both are shares of a patch's copies that a patch detector finds."""


def unfit_patch_detectors(trials: Sequence[ScoredTrial]) -> dict[str, str]:
    """Those that miss most copies of every patch, and so are evaded by anything. Each has its sentence."""
    most_found: dict[str, float] = {}
    for trial in trials:
        for name, finding in trial.patch_finding.items():
            most_found[name] = max(most_found.get(name, 0), finding.found or 0)
    return {
        name: f"The patch detector '{name}' is left out: it finds at most {share:.0%} of the copies of any "
        "patch, so getting past it shows nothing."
        for name, share in most_found.items()
        if share <= COMPETENT_ABOVE
    }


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
