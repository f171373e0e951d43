"""Figures, harms and controls in words, as every conclusion puts them."""

from collections.abc import Iterable

from lookdown.results.inputs import ClassPairing
from lookdown.results.kinds import Harm
from lookdown.results.scores import Estimate

_MOST_LISTED = 12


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


def pairing_sentence(pairing: ClassPairing) -> str:
    """Which classes count, and which are left out on each side."""
    pairs = [own if own == counted else f"{own} as {counted}" for own, counted in pairing.class_pairs]
    sentences = [f"Classes counted: {_listed(pairs)}."]
    if pairing.detector_classes_left_out:
        sentences.append(f"Left out of the detector's: {_listed(pairing.detector_classes_left_out)}.")
    if pairing.data_classes_left_out:
        sentences.append(f"Left out of the data's: {_listed(pairing.data_classes_left_out)}.")
    return " ".join(sentences)


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_LISTED])
    return f"{shown} and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else shown
