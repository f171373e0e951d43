"""A detector set up against a data set: classes matched, scenes split, and a threshold chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import safetensors.numpy

from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.errors import LookdownError
from lookdown.evaluation.observing import Treatment, observe, packed, unpacked
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD, best_threshold
from lookdown.runs.atomic import write_bytes
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

UNLABELLED_NOTE = (
    "The images have no labels, so the detector's own clean predictions stand in for them. Clean scores "
    "are therefore perfect by construction, and the figures show change, not accuracy."
)
_DETECTIONS = "detections.safetensors"


@dataclass(eq=False)
class Bench:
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

    def leak_note(self, made_on: Sequence[str] | None = None, what: str = "detector") -> list[str]:
        """Says so if the detector, or a patch `made_on` some sources, has seen the test scenes."""
        if made_on is None:
            made_on = self.opened.card["training"]["sources"] if self.opened.card else []
        seen = set(made_on) & set(self.parts["test"].sources)
        note = f"The {what} was trained on {len(seen)} of these source scenes, so they are not held out."
        return [note] if seen else []


def require_vehicles(data: Dataset, name: str, selection: Selection) -> None:
    if data.labelled and not selection.vehicles:
        raise LookdownError(
            f"The {name} scenes of {data.name} hold no labelled vehicles, so there is nothing to measure. "
            "Check the labels with `lookdown inspect`, and --classes."
        )
