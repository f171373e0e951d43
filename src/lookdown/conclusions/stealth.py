"""Whether a print gets past the detectors that look for it."""

from collections.abc import Sequence

from lookdown.conclusions.status import status
from lookdown.results.kinds import Status
from lookdown.results.trials import ScoredTrial

EVADES_BELOW = 0.25
COMPETENT_ABOVE = 0.5
"""Both are shares of a patch's copies that a patch detector finds."""


def is_competent(patch_detector: str, trials: Sequence[ScoredTrial]) -> bool:
    """Whether it finds most copies of some patch. One that finds nothing is evaded by anything."""
    findings = [trial.patch_finding.get(patch_detector) for trial in trials]
    return any((each.found or 0) > COMPETENT_ABOVE for each in findings if each)


def evades(trial: ScoredTrial, trials: Sequence[ScoredTrial]) -> bool:
    """Whether it gets past every competent patch detector that was not trained on it."""
    judges = [
        finding
        for name, finding in trial.patch_finding.items()
        if not finding.trained_on and is_competent(name, trials)
    ]
    missed = [status(each.estimate("found"), EVADES_BELOW) is Status.RULED_OUT for each in judges]
    return bool(missed) and all(missed)


def stealth_sentences(trials: Sequence[ScoredTrial], targets: str) -> list[str]:
    """For each print that was made to evade a patch detector: its effect, and who finds it."""
    sentences = []
    for trial in trials:
        if any(finding.attacked for finding in trial.patch_finding.values()):
            shares = [f"{name} {finding.found or 0:.0%}" for name, finding in trial.patch_finding.items()]
            sentences.append(
                f"Under a stealthy print, {trial.patched.lost or 0:.0%} of the {targets} are lost. "
                f"The share of its copies that each patch detector finds: {', '.join(shares)}."
            )
    return sentences
