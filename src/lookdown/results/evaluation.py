"""What `evaluate` returns."""

from lookdown.results.pairing import BoxShapes, ClassPairing
from lookdown.results.passes import Passes
from lookdown.results.scores import PatchFinding, Scores, View
from lookdown.scenes.nouns import Noun


class EvaluationResult(Scores, frozen=True):
    """The scores of one treatment on the test scenes, with what is needed to read them."""

    noun: Noun
    pairing: ClassPairing
    box_shapes: BoxShapes
    notes: list[str]
    view: View | None = None
    """Present with a camera."""
    patch_finding: PatchFinding | None = None
    """Present with a patch detector."""
    passes: Passes | None = None
    """Present if whole passes were asked for."""
