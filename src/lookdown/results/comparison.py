"""A detector set beside its baseline, which is an earlier version of it."""

from enum import StrEnum

from lookdown.records import Record
from lookdown.results.kinds import Doubt
from lookdown.results.scores import Estimate
from lookdown.units import Size


class Change(StrEnum):
    """How the detector stands against its baseline."""

    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "no clear change"


class ComparedFigure(StrEnum):
    """A figure that is compared. Each is a share, and more is better."""

    RECALL = "recall"
    PRECISION = "precision"
    MAP = "map"


class Difference(Record, frozen=True):
    """One figure of both detectors, on the same scenes and draws."""

    figure: ComparedFigure
    size: Size | None
    """The rung under whose worst print or control it was measured. Null for the clean scenes."""
    baseline: Estimate
    detector: Estimate
    difference: Estimate
    """The detector's figure less the baseline's, with its paired interval."""

    @property
    def change(self) -> Change:
        """Which side of zero the difference's whole interval lies on."""
        if (self.difference.low or 0) > 0:
            return Change.BETTER
        return Change.WORSE if (self.difference.high or 0) < 0 else Change.UNCLEAR

    @property
    def name(self) -> str:
        """As in `recall under the worst 1.22m print` or `mAP with no print`."""
        figure = "mAP" if self.figure is ComparedFigure.MAP else self.figure
        return f"{figure} under the worst {self.size} print" if self.size else f"{figure} with no print"

    @property
    def in_points(self) -> Estimate:
        """The difference and its interval, in percentage points."""
        return Estimate(**{name: None if end is None else 100 * end for name, end in self.difference})

    @property
    def points(self) -> float:
        """The difference in percentage points."""
        return 100 * (self.difference.value or 0)


class ComparedDetector(Record, frozen=True):
    """One side of a comparison."""

    name: str
    threshold: float
    white_box: bool
    """Whether its prints were made with its own gradients."""


class ComparisonFigures(Record, frozen=True):
    """All that a comparison measured."""

    detector: ComparedDetector
    baseline: ComparedDetector
    from_earlier_run: bool
    """Whether the baseline is known only from its run folder, and so has not met the detector's prints."""
    rungs: list[Difference]
    """Recall under the worst print or control of each size, smallest first."""
    clean: list[Difference]
    """Recall, precision and mAP through the same camera, with no print."""

    @property
    def clean_recall(self) -> Difference:
        """The share of targets that each finds with no print."""
        return next(each for each in self.clean if each.figure is ComparedFigure.RECALL)

    @property
    def differences(self) -> list[Difference]:
        """The rungs, then the clean figures."""
        return [*self.rungs, *self.clean]


class Comparison(ComparisonFigures, frozen=True):
    """A comparison's figures, and what they show."""

    kind: Change
    headline: str
    sentences: list[str]
    next_step: str
    doubt: Doubt | None = None
    """Why no change could be shown, whatever the figures."""
