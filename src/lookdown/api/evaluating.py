"""`evaluate`."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.loading import MAX_THRESHOLD_IMAGES, set_up
from lookdown.api.options import Options, check_options, conditions_from
from lookdown.detectors.opening import open_detector
from lookdown.errors import LookdownError
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.scoring import Scorer
from lookdown.evaluation.setup import EvaluationSetup, data_notes
from lookdown.evaluation.treatment import Treatment
from lookdown.patches import controls
from lookdown.patches.patch import Patch
from lookdown.physics.filming import FilmedRaster
from lookdown.runs.atomic import check_writable, refuse_to_overwrite, write_json
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.resampling import resized
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import scored_scenes, split


def evaluate(
    detector: Any,
    data: str | Path,
    *,
    patch: str | Path | None = None,
    control: str | None = None,
    scale: float = 1.0,
    image_scale: float = 1.0,
    size: str | None = None,
    placement: str | None = None,
    opacity: float | None = None,
    camera: Any = None,
    altitude: str | float | None = None,
    medium: str | Path | None = None,
    patch_detector: Any = None,
    save_detections: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Score the test scenes: clean, under a patch, or under a `control` in the patch's place.

    `scale` resizes the patch and `image_scale` the scenes. `size`, `placement` and `opacity` override
    the patch's own. With a `camera`, the patch is a print on `medium`, seen from `altitude`.
    `patch_detector` is a DETECTOR that looks for the patch.
    """
    check_options(options, Options)
    for name, value in (("scale", scale), ("image-scale", image_scale)):
        if not 0 < value < math.inf:
            raise LookdownError(f"--{name} is {value}. Give a factor above 0, such as 0.895.")
    if patch is None and (control or patch_detector or size or placement or opacity or scale != 1):
        raise LookdownError(
            "--control, --scale, --size, --placement, --opacity and --patch-detector need --patch."
        )
    if medium and not camera:
        raise LookdownError("--medium needs --camera: a print is seen through one.")
    conditions = conditions_from(camera, altitude, medium) if camera or altitude is not None else None
    applied = Patch.load(Path(patch), size=size, kind=placement, opacity=opacity) if patch else None
    if save_detections:
        if not overwrite:
            refuse_to_overwrite(Path(save_detections))
        check_writable(Path(save_detections))

    in_scene = applied is not None and applied.placement.kind == "scene"
    setup, seed = set_up(detector, data, options, partial(_parts, in_scene)), options.get("seed", 0)
    finder = (
        PatchFinder(open_detector(patch_detector, setup.inference.device), setup) if patch_detector else None
    )
    if finder:
        finder.require_validation()
    test, notes = setup.part("test"), data_notes(setup.data) + setup.notes()
    if "validation" in setup.parts:
        notes += split(setup.data).notes
    if save_detections and in_scene and any(scene.offset_px != (0, 0) for scene in test.scenes):
        raise LookdownError(
            f"The scenes of {data} are scored as overlapping chips, each with its own patch, so their "
            "detections do not make one COCO result. Leave out --save-detections."
        )
    selection = replace(test, scenes=[resized(scene, image_scale) for scene in test.scenes])
    setup = setup.for_images_scaled(image_scale)
    selection = setup.filmed(selection, conditions)
    if applied:
        if (share := Treatment(applied, scale, conditions).check(selection.scenes)) < 1:
            notes.append(f"{share:.0%} of the vehicles have room for the print. The others go without.")
        notes += setup.leak_note(applied.recipe.get("seen", []), "patch")
        if control:
            applied = controls.control(control, applied.placement, selection.scenes, seed, scale)
    treatment = Treatment(applied, scale, conditions, seed)
    scorer = Scorer(selection.scenes, len(setup.data.classes), setup.threshold, seed)
    found = clean = setup.observe(selection, treatment.unpatched, "Clean scenes")
    if applied:
        found = setup.observe(selection, treatment, "Patched scenes")
    if save_detections:
        write_json(Path(save_detections), _coco_results(setup, selection.scenes, found))
    summary = scorer.score(found, treatment, clean).summary | {"notes": notes}
    if finder:
        summary["patch_finding"] = finder.score(selection, treatment)
    return summary | ({"view": treatment.view_of(selection.scenes)} if conditions else {})


def _parts(
    in_scene: bool, data: Dataset, chipped: Callable[[Sequence[Scene]], list[Scene]]
) -> dict[str, Selection]:
    """A scene patch is made for one image of the detector's, so each tile of a large scene gets its own."""
    scored = scored_scenes(data)
    parts = {"test": Selection.of(chipped(scored) if in_scene else scored)}
    if scored is not data.scenes:
        # Data too small to give validation scenes can still be scored, at the default threshold.
        with contextlib.suppress(LookdownError):
            parts["validation"] = Selection.of(chipped(split(data).validation), MAX_THRESHOLD_IMAGES)
    return parts


def _zoom_back(scene: Scene, view: Scene) -> tuple[float, float]:
    filmed = view.raster if isinstance(view.raster, FilmedRaster) else None
    resampled, step = (filmed.whole, filmed.step) if filmed else (view.raster, 1)
    return step * scene.width / resampled.width, step * scene.height / resampled.height


def _coco_results(
    setup: EvaluationSetup, seen: Sequence[Scene], found: Sequence[Detections]
) -> list[dict[str, Any]]:
    results = []
    for scene, view, each in zip(setup.parts["test"].scenes, seen, found, strict=True):
        placed = each.scaled(*_zoom_back(scene, view)).shifted(*scene.offset_px)
        results += [
            {"image_id": scene.id, "category_id": setup.data.category_ids[label], "bbox": box, "score": score}
            for box, label, score in placed.rows_xywh()
        ]
    return results
