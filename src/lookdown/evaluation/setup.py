"""A detector set up against a data set: classes matched, scenes split, and a threshold chosen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import safetensors.numpy

from lookdown.detectors.inference import WHOLE_UP_TO_PX, Inference
from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.errors import LookdownError
from lookdown.evaluation.observing import observe, packed, unpacked
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD, best_threshold
from lookdown.physics.conditions import Conditions
from lookdown.physics.filming import filmed
from lookdown.runs.atomic import write_bytes
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_UNLABELLED_NOTE = (
    "The images have no labels, so the detector's own clean predictions stand in for them. Clean scores "
    "are therefore perfect by construction, and the figures show change, not accuracy."
)
_DETECTIONS = "detections.safetensors"


@dataclass(eq=False)
class EvaluationSetup:
    opened: OpenDetector
    detector: Matched
    data: Dataset
    inference: Inference
    parts: Mapping[str, Selection]
    """Any of `train`, `validation` and `test`."""
    given_threshold: float | None = None
    run: RunFolder | None = None
    """Where to keep detections, so that they are made once."""
    _labelled: dict[str, Selection] = field(default_factory=dict, init=False)
    _filmed: dict[tuple, Selection] = field(default_factory=dict, init=False)

    def part(self, name: str) -> Selection:
        """With the clean predictions as truth, if the data has no labels."""
        selection = self.parts[name]
        if self.data.labelled:
            return selection
        if name not in self._labelled:
            found = self.observe(selection, title=f"Labelling the {name} images")
            scenes = [self._with_truth(*pair) for pair in zip(selection.scenes, found, strict=True)]
            self._labelled[name] = replace(selection, scenes=scenes)
            if not self._labelled[name].vehicles:
                raise LookdownError(
                    f"{self.data.name} has no labels, and {self.opened.name} finds nothing in its {name} "
                    f"images at a score of {self.threshold:g}. Add labels, or lower --threshold."
                )
        return self._labelled[name]

    def _with_truth(self, scene: Scene, found: Detections) -> Scene:
        confident = found.above(self.threshold)
        return replace(scene, truth=confident[(confident.sizes > 0).all(1)])

    @property
    def threshold(self) -> float:
        return self.threshold_and_origin[0]

    @cached_property
    def threshold_and_origin(self) -> tuple[float, str]:
        if self.given_threshold is not None:
            return self.given_threshold, "given"
        if self.opened.card:
            return self.opened.card["threshold"], "stored with the detector"
        validation = self.parts.get("validation")
        if validation is None or not validation.vehicles:
            return DEFAULT_THRESHOLD, "the default, with no labelled validation scenes to choose on"
        found = self.observe(validation, title="Choosing the score threshold")
        return best_threshold(validation.scenes, found), "best clean F1 on validation scenes"

    @cached_property
    def key(self) -> str:
        behaviour = None
        if self.opened.opaque:
            # Its settings or weights may lie outside what was keyed, so ask it about real scenes too.
            scenes = Selection.of(next(iter(self.parts.values())).scenes, 2).scenes
            found = Detections.join(observe(self.detector, scenes, Treatment(), self.inference)).above(0.05)
            behaviour = found.boxes.round().tolist(), found.scores.round(2).tolist()
        return key_of(self.opened.key, self.detector.labels.tolist(), self.inference.tile_px, behaviour)

    def observe(
        self, selection: Selection, treatment: Treatment | None = None, title: str = "Evaluating"
    ) -> list[Detections]:
        arguments = self.detector, selection.scenes, treatment or Treatment(), self.inference
        if self.run is None:
            return observe(*arguments, title=title)

        def work(folder: Path) -> None:
            checkpoint = Checkpoint(folder / "checkpoint")
            found = observe(*arguments, checkpoint, title)
            write_bytes(folder / _DETECTIONS, safetensors.numpy.save(packed(found)))
            checkpoint.discard()

        step = self.run.step("detect", key_of(self.key, selection.key, arguments[2].key), title, work)
        return unpacked(safetensors.numpy.load_file(step.folder / _DETECTIONS))

    def for_images_scaled(self, scale: float) -> "EvaluationSetup":
        """An enlarged chip must still go in whole, or it would be cut back to its old size and scale."""
        tile_px = self.inference.tile_px or self.detector.tile_px
        if scale <= 1 or tile_px is None:
            return self
        inference = replace(self.inference, tile_px=math.ceil(tile_px * scale))
        return replace(self, inference=inference, given_threshold=self.threshold)

    def with_detector(self, opened: OpenDetector) -> "EvaluationSetup":
        """The same scenes and labels for a detector with the same classes."""
        matched = Matched(opened.model, self.detector.classes, self.detector.labels.tolist())
        twin = replace(self, opened=opened, detector=matched)
        twin._labelled = {name: self.part(name) for name in self.parts}
        return twin

    def filmed(self, selection: Selection, conditions: Conditions | None) -> Selection:
        """The scenes at the conditions' range."""
        if conditions is None:
            return selection
        key = selection.key, conditions.range, conditions.camera
        if key not in self._filmed:
            # Only our own small models are known not to resize what they are given.
            frame_px = (
                0
                if self.detector.context_px
                else self.inference.tile_px or self.detector.tile_px or WHOLE_UP_TO_PX
            )
            scenes = [filmed(scene, conditions, frame_px) for scene in selection.scenes]
            self._filmed[key] = replace(selection, scenes=scenes)
        return self._filmed[key]

    def notes(self) -> list[str]:
        """What a reader of the test figures should know."""
        test, card = self.parts["test"], self.opened.card
        notes = self.leak_note(card["training"]["seen"], "detector") if card else []
        if len(test.scenes) < test.available:
            first = ", those with vehicles first" * self.data.labelled
            notes.append(f"{len(test.scenes)} of {test.available} test images were scored{first}.")
        longest = max(max(scene.width, scene.height) for scene in test.scenes)
        longest = min(longest, self.inference.tile_px or self.detector.tile_px or longest)
        if longest > 3 * (self.detector.input_px or longest):
            notes.append(
                f"{self.opened.name} shrinks images of up to {longest} px to about {self.detector.input_px}. "
                "If it is deployed on tiles, give their side with --tile."
            )
        return notes

    def leak_note(self, seen: Sequence[str], what: str) -> list[str]:
        """`seen` is the footprint of the scenes that the detector or a patch was made on."""
        count = self.parts["test"].count_within(seen)
        note = f"{count} of the test images are not held out: the {what} was made on them or on their source."
        return [note] if count else []


def data_notes(data: Dataset) -> list[str]:
    skipped = f"{len(data.skipped)} files or boxes were left out; `lookdown inspect` says why."
    return [_UNLABELLED_NOTE] * (not data.labelled) + [skipped] * bool(data.skipped)


def require_vehicles(data: Dataset, name: str, selection: Selection) -> None:
    if data.labelled and not selection.vehicles:
        raise LookdownError(
            f"The {name} scenes of {data.name} hold no labelled vehicles, so there is nothing to measure. "
            "Check the labels with `lookdown inspect`, and --classes."
        )
