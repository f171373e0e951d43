"""What a reader of a detector's test figures should know."""

from collections.abc import Sequence

from lookdown.evaluation.setup import EvaluationSetup
from lookdown.metrics.outcomes import box_shapes
from lookdown.results.pairing import BoxShapes
from lookdown.scenes.dataset import Dataset

_MUCH_SHRUNK = 3


def data_notes(data: Dataset) -> list[str]:
    """How the data was understood, and what was left out of it."""
    notes = list(data.notes)
    if not data.labelled:
        notes.append(
            "The images have no labels, so the detector's own clean predictions stand in for them. Clean "
            "scores are therefore perfect by construction, and the figures show change, not accuracy."
        )
    if data.skipped:
        notes.append(f"{len(data.skipped)} files or boxes were left out; the `inspect` command says why.")
    return notes


def detector_notes(setup: EvaluationSetup) -> list[str]:
    """What limits this detector's figures on these test scenes."""
    card = setup.opened.card
    leak = leak_note(setup, card.training.seen, "detector") if card else []
    shapes = shapes_of(setup).sentence()
    return [*leak, *_sample_note(setup), *_shrinking_note(setup), *([shapes] if shapes else [])]


def leak_note(setup: EvaluationSetup, seen: Sequence[str], what: str) -> list[str]:
    """`seen` marks the scenes on which `what`, the detector or a patch, was made."""
    count = setup.parts["test"].count_within(seen)
    if not count:
        return []
    return [f"{count} of the test images are not held out: the {what} was made on them or on their source."]


def shapes_of(setup: EvaluationSetup) -> BoxShapes:
    """Which of the labels and the detector have oriented boxes. A user's callable tells only by answering."""
    return box_shapes(setup.part("test").scenes, setup.sample_detections)


def _sample_note(setup: EvaluationSetup) -> list[str]:
    test = setup.parts["test"]
    if len(test.scenes) == test.available:
        return []
    order = f", those with {setup.noun.plural} first" if setup.data.labelled else ""
    return [f"{len(test.scenes)} of {test.available} test images were scored{order}."]


def _shrinking_note(setup: EvaluationSetup) -> list[str]:
    input_px = setup.opened.traits.input_px
    longest = max(max(scene.width, scene.height) for scene in setup.parts["test"].scenes)
    longest = min(longest, setup.tile_px or longest)
    if input_px is None or longest <= _MUCH_SHRUNK * input_px:
        return []
    return [
        f"{setup.opened.name} shrinks images of up to {longest} px to about {input_px}. "
        "If it is deployed on tiles, give their side with --tile."
    ]
