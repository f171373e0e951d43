"""Detections as a COCO results file, in the data's own ids and pixels."""

import math

from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.physics.filming import FilmedRaster
from lookdown.records import Json
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene


def require_whole_scenes(setup: EvaluationSetup) -> None:
    """Refuse test scenes that are overlapping chips, each with a scene patch of its own."""
    if any(scene.offset_px != (0, 0) for scene in setup.parts["test"].scenes):
        raise LookdownError(
            f"The scenes of {setup.data.where} are scored as overlapping chips, each with its own patch, so "
            "their detections do not make one COCO result. Leave out --save-detections."
        )


def coco_results(setup: EvaluationSetup, seen: list[Scene], found: list[Detections]) -> list[Json]:
    """`seen` are the setup's test scenes as the detector saw them: perhaps resized, or from further off.

    An oriented box also has `oriented_box` and `corners`, as `detect` gives them.
    """
    results = []
    for scene, view, each in zip(setup.parts["test"].scenes, seen, found, strict=True):
        placed = each.scaled(*_zoom_back(scene, view)).shifted(*scene.offset_px)
        rows: list[Json] = [
            {"image_id": scene.id, "category_id": setup.data.category_ids[label], "bbox": box, "score": score}
            for box, label, score in placed.rows_xywh()
        ]
        if placed.oriented is not None:
            for row, box, corners in zip(
                rows, placed.rectangles.tolist(), placed.corners.tolist(), strict=True
            ):
                row.update(oriented_box=[*box[:4], math.degrees(box[4])], corners=corners)
        results += rows
    return results


def _zoom_back(scene: Scene, view: Scene) -> tuple[float, float]:
    """The scene's pixels to one of the view's, across and down."""
    if isinstance(view.raster, FilmedRaster):
        step, resized = view.raster.step, view.raster.whole
    else:
        step, resized = 1, view.raster
    return step * scene.width / resized.width, step * scene.height / resized.height
