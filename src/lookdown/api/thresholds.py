"""The score threshold of a command that has no labelled scenes to choose one on."""

from lookdown.detectors.opening import OpenDetector
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD


def own_threshold(opened: OpenDetector, given: float | None = None) -> float:
    """The one that is given, or else the detector's own, or else the default."""
    if given is not None:
        return given
    return opened.card.threshold if opened.card else DEFAULT_THRESHOLD
