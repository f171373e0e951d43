"""What a run records of each patch and patch detector that it made."""

from pydantic import Field

from lookdown.records import Record
from lookdown.results.scores import Scores
from lookdown.results.search import Search
from lookdown.results.settings import AttackSettings

LossTerms = dict[str, int | float]
"""The terms of an attack's loss, by name."""


class ValidationScores(Scores, frozen=True):
    """A patch's scores on validation scenes, by which starts are ranked."""

    found: float | None = None
    """For a stealthy patch, the largest share of its copies that a patch detector finds."""


class Start(Record, frozen=True):
    """One optimisation of a patch, from one starting texture."""

    start: str
    seed: int
    file: str
    """The patch that it gave, relative to the run folder."""
    before: LossTerms
    """The loss terms under the starting texture, on fixed images."""
    after: LossTerms
    """The same under the finished patch."""
    curve: list[LossTerms]
    """The mean terms along the way, each with its `step`."""
    gradient_checks: list[bool]
    """For each check, whether a step down the detector's gradient did better than a step up it."""
    search: Search | None = None
    validation: ValidationScores | None = None


class MadePatch(Record, frozen=True):
    """A patch of the study, and how it was made."""

    file: str
    """Relative to the run folder."""
    group: str
    """Its table in the study file."""
    detector: str
    """The detector that it is meant for."""
    made_on: str
    """The detector whose gradients made it, or the name of the file that it was read from."""
    without_weights: bool = False
    """Whether it was made on an ensemble of other detectors, and never asked its own."""
    attack: AttackSettings
    drawn_px: tuple[int, int]
    """Its usual width and height in the test scenes."""
    evades: list[str]
    """The patch detectors that it was made to evade."""
    colours: dict[str, Scores] = Field(default_factory=dict)
    """The scores of the worst solid colours on validation scenes, the most harmful first."""
    starts: list[Start]
    """Empty for a patch that was made elsewhere."""
    chosen: int | None
    """Which of the starts was kept."""

    @property
    def search(self) -> Search | None:
        """The search that made it, if one did."""
        return None if self.chosen is None else self.starts[self.chosen].search


class MadePatchDetector(Record, frozen=True):
    """A detector of patches that the study trained or loaded."""

    key: str
    library: list[str]
    """The patches that it was trained on. Empty if it was loaded."""
    model: str | None
