"""What an attacker lays, and what it does to the targets, in the first screen's everyday words.

"Hidden" always means no box at all. A treatment has one percentage there, which is the chart's: the share
that is hidden or wrongly boxed.
"""

from typing import NamedTuple, Self

from lookdown.conclusions.controls import control_name
from lookdown.conclusions.wording import capitalised, in_ten, size_in_words
from lookdown.results.scores import Estimate, Scores
from lookdown.results.trials import PATCH, ScoredTrial
from lookdown.scenes.nouns import Kind, Noun, kind_of
from lookdown.units import Size

NOTICEABLE = 0.05
"""A smaller share of the targets does not show in a figure such as `6 in 10`."""


class Loss(NamedTuple):
    """The targets that a treatment takes from the detector, as shares of those that it had found."""

    lost: Estimate
    hidden: Estimate

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """From a treatment's scores."""
        return cls(scores.estimate("lost"), scores.estimate("hidden"))

    @property
    def total(self) -> float:
        """Hidden or wrongly boxed."""
        return self.lost.value or 0

    @property
    def wrongly_boxed(self) -> float:
        """With a box that fits badly, or has the wrong class."""
        return self.total - (self.hidden.value or 0)

    def in_percent(self) -> str:
        """As in `57% are hidden`."""
        share = f"{self.total:.0%}"
        all_hidden = share == f"{self.hidden.value or 0:.0%}"
        return f"{share} are hidden" if all_hidden else f"{share} are hidden or wrongly boxed"

    def in_tenths(self, noun: Noun | None = None) -> str:
        """As in `hides 6 in 10 cars from this detector`; or without the noun, `hides 6 in 10`."""
        hidden = self.hidden.value or 0
        if hidden < NOTICEABLE <= self.wrongly_boxed:
            return f"makes this detector misplace or misname {in_ten(self.total, noun)}"
        hides = f"hides {in_ten(hidden, noun)} from this detector" if noun else f"hides {in_ten(hidden)}"
        if self.wrongly_boxed < NOTICEABLE:
            return hides
        # The two figures add up to the total as the reader would round it.
        more = max(round(10 * self.total) - round(10 * hidden), 0)
        return f"{hides} and gives {in_ten(more / 10 or NOTICEABLE / 2)} a wrong box"


def thing_laid(trial: ScoredTrial, treatment: str, noun: Noun) -> str:
    """What an attacker lays, and where, as a sentence's singular subject."""
    size, where = sheet_size(trial.size, noun), place(trial, noun)
    relative = trial.size.unit == "diagonal"
    if trial.placement == "strips":
        strips = (
            "a set of three printed strips"
            if treatment == PATCH
            else f"{cover(treatment, noun)} in three strips"
        )
        return f"{strips} {where}, each {size},"
    if treatment != PATCH:
        return f"{cover(treatment, noun)} {where}, {size},"
    if relative:
        return f"a printed sheet {where}, {size},"
    article = "an" if size.startswith(("8", "11 ", "11.", "18 ", "18.")) else "a"
    return f"{article} {size} printed sheet {where}"


def place(trial: ScoredTrial, noun: Noun) -> str:
    """As in `on the roof`."""
    if trial.placement == "vehicle":
        return "on the roof" if kind_of(noun.singular) is Kind.VEHICLE else f"on top of each {noun.singular}"
    if trial.placement == "strips":
        return f"on the ground round each {noun.singular}"
    return f"on the ground beside each {noun.singular}" if trial.placement == "ground" else "in the scene"


def cover(name: str, noun: Noun) -> str:
    """A control, as in `plain red paint`."""
    named = control_name(name, noun)
    return named if name in ("random", "tarp", "ground", "decoy") else f"{named} paint"


def sheet_size(size: Size, noun: Noun) -> str:
    """Both sides, even of a square: `1.22 x 1.22 m`, or `40% by 25% of the car's size`."""
    if size.unit == "diagonal":
        return f"{100 * size.width:g}% by {100 * size.height:g}% of the {noun.singular}'s size"
    words = size_in_words(size)
    return words if " x " in words else f"{words.split()[0]} x {words}"


def treatment_label(trial: ScoredTrial, treatment: str, noun: Noun) -> str:
    """A picture's heading, as in `With the printed sheet, 2 x 1.3 m`."""
    if treatment != PATCH:
        what = cover(treatment, noun)
    elif trial.conditions is None:
        what = "the pasted patch"
    else:
        what = "the printed strips" if trial.placement == "strips" else "the printed sheet"
    return capitalised(f"with {what}, {sheet_size(trial.size, noun)}")
