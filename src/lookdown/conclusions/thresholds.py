"""What lowering the detector's score threshold wins back, and what it costs in false alarms."""

from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun

_LOWERED_TO = 0.5
"""Of the detector's own threshold."""


def threshold_sentence(trial: ScoredTrial, noun: Noun) -> str | None:
    """None if the trial was scored at one threshold only."""
    if not trial.thresholds:
        return None
    own, lower = (
        min(trial.thresholds, key=lambda point: abs(point.threshold - share * trial.clean.threshold))
        for share in (1, _LOWERED_TO)
    )
    return (
        f"Lowering the threshold from {own.threshold:.2g} to {lower.threshold:.2g} takes the share of "
        f"{noun.plural} found under the print from {own.recall_patched:.0%} to {lower.recall_patched:.0%}. "
        f"False alarms go from {own.false_alarms:.2f} to {lower.false_alarms:.2f} an image."
    )
