"""Figures, harms and controls in words, as every conclusion puts them."""

import re
from collections.abc import Iterable

from lookdown.results.kinds import Harm
from lookdown.results.scores import Estimate, View
from lookdown.scenes.nouns import Noun
from lookdown.units import Size

SIMULATED = "It is a simulation, not a real flight."
_FAR_M = 20_000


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


def in_ten(share: float, noun: Noun | None = None) -> str:
    """A share as people say it: `6 in 10 cars`, `nearly all cars`; or without the noun, `6 in 10`."""
    tenths = round(10 * share)
    if share <= 0:
        return f"no {noun.plural}" if noun else "none"
    if tenths == 0:
        words = "under 1 in 10"
    elif tenths == 10:
        words = "all" if share >= 1 else "nearly all"
    else:
        words = f"{tenths} in 10"
    return f"{words} {noun.plural}" if noun else words


def size_in_words(size: str) -> str:
    """With spaces, as in `2 x 1.3 m`. A share of a target's box says what it is a share of."""
    spaced = re.sub(r"(?<=[\d.])x", " x ", size.replace(" ", "").lower())
    if Size(size).unit == "diagonal":
        return f"{spaced} of the box's diagonal"
    return re.sub(r"(?=[a-z]+$)(?<![a-z])", " ", spaced)


def metres_in_words(metres: float) -> str:
    """To two significant figures, as in `1,600 m` and `620 km`."""
    rounded = float(f"{metres:.2g}")
    return f"{rounded / 1000:,g} km" if rounded >= _FAR_M else f"{rounded:,g} m"


def from_height(view: View) -> str | None:
    """As in `seen from 120 m up`. None where the imagery has no ground resolution."""
    return f"seen from {metres_in_words(view.altitude_m)} up" if view.altitude_m else None


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]
