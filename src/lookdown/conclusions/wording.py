"""Figures, harms and controls in words, as every conclusion puts them."""

from collections.abc import Iterable

from lookdown.results.kinds import Harm
from lookdown.results.scores import Estimate


def with_interval(estimate: Estimate, style: str) -> str:
    """As in `57% (48% to 66%)`. `style` is a format specification."""
    value = format(estimate.value or 0, style)
    if estimate.low is None:
        return value
    return f"{value} ({estimate.low:{style}} to {estimate.high:{style}})"


def effects(harms: Iterable[Harm], targets: str) -> str:
    """What the detector does, as in `loses cars and adds false alarms`. `targets` is a plural noun."""
    words = {Harm.LOST: f"loses {targets}", Harm.FALSE_ALARMS: "adds false alarms"}
    return " and ".join(words[harm] for harm in harms)
