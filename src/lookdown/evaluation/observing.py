"""Running the unchanged detector on scenes under a treatment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from lookdown import progress
from lookdown.detectors.inference import Inference, detect_shared
from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Detector
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import outside_ignored_regions
from lookdown.runs.allocator import release_freed_memory
from lookdown.runs.atomic import write_bytes
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_DETECTIONS = "detections.safetensors"
_PROBE_IMAGES = 2
_SCENES_BETWEEN_RELEASES = 250


@dataclass(frozen=True, eq=False)
class Observer:
    """A detector as it is run on scenes. In a run folder, each pass is made only once."""

    opened: OpenDetector
    detector: Matched
    inference: Inference
    sample: Sequence[Scene]
    """Scenes of the kind that it will see."""

    @cached_property
    def sample_detections(self) -> list[Detections]:
        """What it finds in a couple of clean images."""
        images = self.inference.chipped(self.detector, Selection.of(self.sample, _PROBE_IMAGES).scenes)
        return observe(self.detector, Selection.of(images, _PROBE_IMAGES).scenes, Treatment(), self.inference)

    @cached_property
    def key(self) -> str:
        """It follows all that decides the detections, other than the scenes and their treatment."""
        behaviour = None
        if self.opened.opaque:
            # Its settings or weights may lie outside what was keyed, so ask it about real scenes too.
            found = Detections.join(self.sample_detections).above(0.05)
            behaviour = found.boxes.round().tolist(), found.scores.round(2).tolist()
        return key_of(self.opened.key, self.detector.labels.tolist(), self.inference.tile_px, behaviour)

    def detections(
        self, selection: Selection, treatment: Treatment, title: str, run: RunFolder | None
    ) -> list[Detections]:
        """For each of the scenes, which are already at the treatment's range."""
        if run is None:
            return observe(self.detector, selection.scenes, treatment, self.inference, title=title)

        def work(folder: Path) -> None:
            checkpoint = Checkpoint(folder / "checkpoint")
            found = observe(self.detector, selection.scenes, treatment, self.inference, checkpoint, title)
            write_bytes(folder / _DETECTIONS, safetensors.numpy.save(packed(found)))
            checkpoint.discard()

        step = run.step("detect", self._key_of(selection, treatment), title, work)
        return unpacked(safetensors.numpy.load_file(step.folder / _DETECTIONS))

    def is_kept(self, selection: Selection, treatment: Treatment, run: RunFolder) -> bool:
        """Whether `detections` would only read them from the run."""
        return run.has_step("detect", self._key_of(selection, treatment))

    def _key_of(self, selection: Selection, treatment: Treatment) -> str:
        return key_of(self.key, selection.key, treatment.key)


def observe(
    detector: Detector,
    scenes: Sequence[Scene],
    treatment: Treatment,
    inference: Inference,
    checkpoint: Checkpoint | None = None,
    title: str = "Evaluating",
) -> list[Detections]:
    """The detections in each scene under the treatment. With a checkpoint, a stopped pass carries on."""
    if treatment.patch:
        treatment.patch.placement.check(scenes, treatment.scale)
    checkpoint = checkpoint or Checkpoint()
    saved = checkpoint.load()
    found = unpacked({name: part.numpy() for name, part in saved.items()}) if saved else []
    each = detect_shared(detector, scenes, inference, treatment.paint, len(found))
    for detections in progress.track(each, title, len(scenes), len(found)):
        found.append(outside_ignored_regions(scenes[len(found)], detections))
        checkpoint.save_if_due(lambda: {name: torch.from_numpy(a) for name, a in packed(found).items()})
        if len(found) % _SCENES_BETWEEN_RELEASES == 0:
            release_freed_memory()
    return found


def packed(found: Sequence[Detections]) -> dict[str, np.ndarray]:
    """The detections of many scenes as a few arrays, to be stored."""
    joined = Detections.join(found)
    counts = np.array([len(each) for each in found])
    arrays = {"boxes": joined.boxes, "labels": joined.labels, "scores": joined.scores, "counts": counts}
    if joined.oriented is not None:
        arrays["oriented"] = joined.oriented
    return arrays


def unpacked(arrays: dict[str, np.ndarray]) -> list[Detections]:
    """The reverse of `packed`."""
    joined = Detections(arrays["boxes"], arrays["labels"], arrays["scores"], oriented=arrays.get("oriented"))
    ends = arrays["counts"].cumsum()
    return [joined[end - count : end] for count, end in zip(arrays["counts"], ends, strict=True)]
