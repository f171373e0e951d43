"""What every conclusion needs to know besides the figures in hand."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from lookdown.conclusions.status import Minimums, status
from lookdown.results.invocation import Invocation
from lookdown.results.kinds import Harm, Status
from lookdown.results.patches import MadePatch
from lookdown.results.scores import Excess, Scores
from lookdown.results.study import StudyFigures
from lookdown.scenes.nouns import Noun


class Basis(NamedTuple):
    """What counts as harm, what the targets are called, and how each patch was made."""

    minimums: Minimums
    noun: Noun
    patches: Mapping[str, MadePatch]
    invocation: Invocation | None = None
    """The arguments that advice repeats."""
    labelled: bool = True
    """False where the detector's own clean predictions stand in for labels."""

    @classmethod
    def of(cls, figures: StudyFigures, data: str) -> Self:
        """For trials on the study's data set of that name."""
        described = figures.data[data]
        return cls(
            figures.study.minimums, described.noun, figures.patches, figures.invocation, described.labelled
        )

    def status(self, scores: Scores | Excess, harm: Harm) -> Status:
        """Whether these figures show that harm, rule it out, or leave it unclear."""
        return status(scores.estimate(harm), self.minimums[harm])

    def shown(self, scores: Scores | Excess) -> list[Harm]:
        """The harms that these figures show."""
        return [harm for harm in Harm if self.status(scores, harm) is Status.SHOWN]

    def rules_out(self, scores: Scores) -> bool:
        """Whether these figures rule out both harms."""
        return all(self.status(scores, harm) is Status.RULED_OUT for harm in Harm)

    def severity(self, scores: Scores, harm: Harm) -> float:
        """The harm as a multiple of its minimum, so that the two harms can be compared."""
        return (scores.estimate(harm).value or 0) / max(self.minimums[harm], 1e-6)
