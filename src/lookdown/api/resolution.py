"""Giving an audit's data a ground resolution, where the imagery states none."""

from dataclasses import replace

from lookdown.api.thresholds import own_threshold
from lookdown.detectors.inference import Inference, detect_shared
from lookdown.detectors.matching import match_classes
from lookdown.detectors.opening import OpenDetector
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.footprint_scale import EstimatedResolution, with_estimated_resolution
from lookdown.scenes.selection import Selection

_DETECTED_IMAGES = 32
_UNKNOWN = (
    "The imagery states no ground resolution, and none could be estimated. So print sizes are shares of the "
    "diagonal of each target's box, and the camera is `aircraft` unless one was named. Give --gsd for sizes "
    "and heights in metres."
)


def with_resolution(dataset: Dataset, opened: OpenDetector, inference: Inference) -> Dataset:
    """With a resolution estimated from the targets' length if it lacks one, and a note that says so."""
    if all(scene.gsd_m for scene in dataset.scenes):
        return dataset
    if dataset.labelled:
        dataset, estimate = with_estimated_resolution(dataset)
    else:
        dataset, estimate = _estimated_from_detections(dataset, opened, inference)
    if estimate:
        return replace(dataset, notes=[*dataset.notes, estimate.sentence()])
    if any(scene.gsd_m for scene in dataset.scenes):
        return dataset
    return replace(dataset, notes=[*dataset.notes, _UNKNOWN])


def _estimated_from_detections(
    dataset: Dataset, opened: OpenDetector, inference: Inference
) -> tuple[Dataset, EstimatedResolution | None]:
    """Without labels, the detector's own boxes in a sample of the images are measured."""
    named, matched = match_classes(opened.model, opened.name, dataset, {})
    unknown = [scene for scene in dataset.scenes if scene.gsd_m is None]
    sample = Selection.of(inference.chipped(matched, unknown), _DETECTED_IMAGES).scenes
    threshold = own_threshold(opened)
    found = detect_shared(matched, sample, inference)
    sample = [replace(scene, truth=each.above(threshold)) for scene, each in zip(sample, found, strict=True)]
    _, estimate = with_estimated_resolution(replace(named, scenes=sample))
    if estimate is None:
        return dataset, None
    scenes = [scene if scene.gsd_m else replace(scene, gsd_m=estimate.gsd_m) for scene in dataset.scenes]
    return replace(dataset, scenes=scenes), estimate.model_copy(update={"range_m": None})
