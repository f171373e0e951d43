"""Running the unchanged detector on scenes under a treatment."""

from collections.abc import Sequence

import numpy as np
import torch

from lookdown import progress
from lookdown.detectors.inference import Inference, detect_shared
from lookdown.detectors.protocols import Detector
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import outside_ignored_regions
from lookdown.runs.checkpoints import Checkpoint
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene


def observe(
    detector: Detector,
    scenes: Sequence[Scene],
    treatment: Treatment,
    inference: Inference,
    checkpoint: Checkpoint | None = None,
    title: str = "Evaluating",
) -> list[Detections]:
    if treatment.patch:
        treatment.patch.placement.check(scenes, treatment.scale)
    checkpoint = checkpoint or Checkpoint()
    saved = checkpoint.load()
    found = unpacked({name: part.numpy() for name, part in saved.items()}) if saved else []
    each = detect_shared(detector, scenes, inference, treatment.paint, len(found))
    for detections in progress.track(each, title, len(scenes), len(found)):
        found.append(outside_ignored_regions(scenes[len(found)], detections))
        checkpoint.save_if_due(lambda: {name: torch.from_numpy(a) for name, a in packed(found).items()})
    return found


def packed(found: Sequence[Detections]) -> dict[str, np.ndarray]:
    joined, counts = Detections.join(found), np.array([len(each) for each in found])
    return {"boxes": joined.boxes, "labels": joined.labels, "scores": joined.scores, "counts": counts}


def unpacked(arrays: dict[str, np.ndarray]) -> list[Detections]:
    joined, ends = Detections(arrays["boxes"], arrays["labels"], arrays["scores"]), arrays["counts"].cumsum()
    return [joined[end - count : end] for count, end in zip(arrays["counts"], ends, strict=True)]
