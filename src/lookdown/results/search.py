"""What a search for the most harmful patch records of itself."""

from enum import StrEnum

from lookdown.records import Record


class Maker(StrEnum):
    """What made a candidate patch."""

    GRADIENT = "gradient"
    GRADIENT_FREE = "gradient-free"
    """A random search, which only reads the detector's answers."""
    PAINT = "paint"
    """One plain colour, which took no search."""
    START = "start"
    """The picture that the search was given to start from, unchanged."""


class Candidate(Record, frozen=True):
    """One of the patches that a search weighed."""

    maker: Maker
    start: str
    """`noise`, a colour's name, or the name of a picture."""
    objective: str | None
    """What its gradient steps optimised. Null if it took none."""
    steps: int
    estimated_harm: float
    """From the search's quick test on validation scenes. It is about the share of targets lost."""
    harm: float | None
    """For a finalist, the same from the unchanged detector on whole validation scenes."""


class Search(Record, frozen=True):
    """Several starts and objectives, the plain colours and a search without gradients, and which won."""

    candidates: list[Candidate]
    chosen: int
    """Which of the candidates became the patch."""
    steps: int
    """How many gradient steps the longest-lived candidate took."""
    converged: bool
    """Whether it stopped because validation no longer improved, and not because its steps ran out."""
    gradient_misleading: bool
    """Whether the search without gradients clearly beat every candidate that followed the gradient."""

    @property
    def winner(self) -> Candidate:
        """The candidate that became the patch."""
        return self.candidates[self.chosen]
