"""A look at a few clean scenes before long work: attacking a detector that finds nothing shows nothing."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookdown.detectors.inference import detect_shared
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import Outcome, judge_all
from lookdown.physics.conditions import Conditions
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_IMAGES = 12
_MORE_IMAGES = 48
_ALMOST_NOTHING = 0.1
_EXPLAINS = 0.3
"""A change that would find this share of the targets is the likely cause."""
_LOW_SCORE = 0.05
_MUCH_SHRUNK = 2


def require_clean_detections(setup: EvaluationSetup, conditions: Conditions | None) -> None:
    """Stop, with the likely cause, if the detector finds almost none of the targets with no patch."""
    if not setup.data.labelled:
        # Its own detections stand in for labels, and labelling refuses a part in which it finds nothing.
        return
    clean = Treatment(conditions=conditions)
    # A dozen hard images must not stop an audit, so a poor result is checked on more.
    for count in (_IMAGES, _MORE_IMAGES):
        sample = setup.with_test_scenes(Selection.of(setup.parts["train"].scenes, count))
        scenes = sample.part("test", conditions).scenes
        outcomes = _outcomes(scenes, sample.detections("test", clean, "A first look"), setup.threshold)
        if np.mean(outcomes == Outcome.FOUND) >= _ALMOST_NOTHING:
            return
    raise LookdownError(
        f"With no patch at all, {setup.opened.name} finds {np.sum(outcomes == Outcome.FOUND)} of the "
        f"{setup.noun.counted(len(outcomes))} in {len(scenes)} images of {setup.data.where}, so attacking "
        f"it would show nothing. {_likely_cause(sample, conditions, outcomes)}"
    )


def _outcomes(scenes: Sequence[Scene], found: Sequence[Detections], threshold: float) -> np.ndarray:
    return np.concatenate([each.vehicles for each in judge_all(scenes, found, threshold)])


def _likely_cause(sample: EvaluationSetup, conditions: Conditions | None, outcomes: np.ndarray) -> str:
    scenes, targets = sample.parts["test"].scenes, sample.noun.plural
    found = sample.detections("test", title="A first look")
    inspect = shlex.join(["lookdown", "inspect", sample.data.where])

    def explains(found: Sequence[Detections], threshold: float, *accepted: Outcome) -> bool:
        return bool(np.isin(_outcomes(scenes, found, threshold), accepted).mean() >= _EXPLAINS)

    if conditions and explains(found, sample.threshold, Outcome.FOUND):
        return (
            f"It finds them in the imagery as it is, but not through the {conditions.camera.name} camera at "
            f"{conditions.range}. Give a lower --altitude, or another --camera."
        )
    if explains(found, _LOW_SCORE, Outcome.FOUND):
        return f"It finds them at lower scores than {sample.threshold:g}. Give a lower --threshold."
    unpaired = list(detect_shared(sample.opened.model, scenes, sample.inference))
    on_targets = [replace(each, labels=np.zeros_like(each.labels)) for each in unpaired]
    if explains(on_targets, sample.threshold, Outcome.FOUND, Outcome.WRONG_CLASS):
        labels = Detections.join(unpaired).above(sample.threshold).labels
        usual = sample.opened.model.classes[int(np.bincount(labels).argmax())]
        return (
            f"Its boxes are on the {targets}, but under other classes, most often '{usual}'. "
            "Pair the classes with --class-map, or score them as one with --merge-classes."
        )
    if np.mean(outcomes == Outcome.DISTORTED) >= _EXPLAINS:
        return (
            f"Its boxes touch the {targets} but do not fit their labels. Look at those with `{inspect}`, "
            "and check that the detector gives left, top, right and bottom in pixels."
        )
    input_px = sample.opened.traits.input_px
    longest = max(max(scene.width, scene.height) for scene in scenes)
    if input_px and longest > _MUCH_SHRUNK * input_px:
        return (
            f"It shrinks these images from {longest} px to {input_px}, which may leave the {targets} too "
            "small. Give --tile or --imgsz, as the detector is deployed."
        )
    return (
        "It may have been trained on another kind of imagery, or at another ground resolution. Check the "
        f"pictures and labels with `{inspect}`."
    )
