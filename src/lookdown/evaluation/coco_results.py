"""Detections as a COCO results file, in the data's own ids and pixels."""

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

    An oriented box also has its four corners, as a polygon under `segmentation`.
    """
    results = []
    for scene, view, each in zip(setup.parts["test"].scenes, seen, found, strict=True):
        placed = each.scaled(*_zoom_back(scene, view)).shifted(*scene.offset_px)
        polygons = placed.corners.reshape(-1, 8).astype(float).round(2).tolist()
        for (box, label, score), polygon, oriented in zip(
            placed.rows_xywh(), polygons, placed.is_oriented, strict=True
        ):
            category = setup.data.category_ids[label]
            row = {"image_id": scene.id, "category_id": category, "bbox": box, "score": score}
            results.append(row | {"segmentation": [polygon]} if oriented else row)
    return results


def _zoom_back(scene: Scene, view: Scene) -> tuple[float, float]:
    """The scene's pixels to one of the view's, across and down."""
    if isinstance(view.raster, FilmedRaster):
        step, resized = view.raster.step, view.raster.whole
    else:
        step, resized = 1, view.raster
    return step * scene.width / resized.width, step * scene.height / resized.height
