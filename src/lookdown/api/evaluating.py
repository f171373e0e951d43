"""`evaluate`."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.loading import MAX_THRESHOLD_IMAGES, set_up
from lookdown.api.options import asks_for_a_camera, conditions_of
from lookdown.conclusions.findings import room_sentence
from lookdown.detectors.opening import open_detector
from lookdown.errors import LookdownError
from lookdown.evaluation.coco_results import coco_results, require_whole_scenes
from lookdown.evaluation.notes import data_notes, detector_notes, leak_note, shapes_of
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.options import Options, check_options
from lookdown.passes.planning import require_flight
from lookdown.passes.scoring import score_passes
from lookdown.passes.settings import PassSettings, TrackerGiven, pass_settings
from lookdown.passes.tracker import require_tracker
from lookdown.patches import controls
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.results.evaluation import EvaluationResult
from lookdown.results.scores import Scores
from lookdown.runs.atomic import refuse_to_overwrite, write_json
from lookdown.runs.folder import reserved
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import scored_scenes, split
from lookdown.studies.schema import MAX_SCALE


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
    aligned: bool | None = None,
    patch_detector: Any = None,
    pass_length: str | float | None = None,
    pass_rate: float | None = None,
    tracker: TrackerGiven = None,
    save_detections: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Json:
    """Score the test scenes: clean, under a patch, or under a `control` in the patch's place.

    `scale` resizes the patch and `image_scale` the scenes. `size`, `placement`, `opacity` and `aligned`
    override the patch's own. With a `camera`, it is a print on `medium`, seen from `altitude`.
    `patch_detector` is a DETECTOR that looks for the patch. With a `pass_length`, such as "3s", whole passes
    are flown too, at `pass_rate` frames a second, and followed by the `tracker`.
    """
    check_options(options, Options)
    _check_scale("--scale", scale)
    _check_scale("--image-scale", image_scale)
    about_the_patch = control, patch_detector, size, placement, opacity, aligned
    if patch is None and (scale != 1 or any(each is not None for each in about_the_patch)):
        raise LookdownError(
            "--control, --scale, --size, --placement, --opacity, --aligned and --patch-detector need --patch."
        )
    passes = _pass_settings(pass_length, pass_rate, tracker)
    laid = None
    if patch:
        laid = Patch.load(Path(patch), size=size, kind=placement, opacity=opacity, aligned=aligned)
    treatment = Treatment(laid, scale, _conditions(options), options.get("seed", 0))
    in_scene = laid is not None and laid.placement.kind == "scene"
    in_metres = options.get("altitude") is not None or (laid is not None and laid.placement.size.unit == "m")

    with _claimed(save_detections, overwrite):
        as_read = set_up(detector, data, options, partial(_parts, in_scene), in_metres)
        finder = _finder(patch_detector, as_read, options) if patch_detector else None
        if save_detections and in_scene:
            require_whole_scenes(as_read)
        if passes:
            require_flight(as_read.parts["test"].scenes, treatment.conditions)
        setup = as_read.with_test_scaled(image_scale)
        notes = _data_notes(as_read) + _patch_notes(as_read, setup, treatment)
        if control:
            treatment = _with_control(control, treatment, setup)
        clean = setup.detections("test", treatment.unpatched, "Clean scenes")
        found = setup.detections("test", treatment, "Patched scenes") if laid else clean
        if save_detections:
            scenes = setup.part("test", treatment.conditions).scenes
            write_json(Path(save_detections), coco_results(as_read, scenes, found))

    scores = setup.scorer("test", treatment).score(found, treatment, clean).scores
    return _result(scores, setup, treatment, finder, passes, notes).as_json()


def _with_control(name: str, treatment: Treatment, setup: EvaluationSetup) -> Treatment:
    """The control in the place of the treatment's patch."""
    assert treatment.patch is not None
    scenes = setup.part("test", treatment.conditions).scenes
    cover = controls.control(name, treatment.patch.placement, scenes, treatment.seed, treatment.scale)
    return replace(treatment, patch=cover)


def _result(
    scores: Scores,
    setup: EvaluationSetup,
    treatment: Treatment,
    finder: PatchFinder | None,
    passes: PassSettings | None,
    notes: list[str],
) -> EvaluationResult:
    """The scores, with whatever else was asked for. What was not asked for stays out of the JSON."""
    result = EvaluationResult(
        **scores.as_json(),
        noun=setup.noun,
        pairing=setup.detector.pairing,
        box_shapes=shapes_of(setup),
        notes=notes,
    )
    if finder:
        result = result.model_copy(update={"patch_finding": finder.score("test", treatment, on=setup)})
    if treatment.conditions:
        result = result.model_copy(update={"view": setup.view("test", treatment)})
    if passes:
        result = result.model_copy(update={"passes": score_passes(setup, "test", treatment, passes)})
    return result


def _check_scale(flag: str, factor: float) -> None:
    if not 0 < factor <= MAX_SCALE:
        raise LookdownError(
            f"{flag} is {factor}. Give a factor above 0 and up to {MAX_SCALE}, such as 0.895 for 89.5%."
        )


def _pass_settings(
    length: str | float | None, rate: float | None, tracker: TrackerGiven
) -> PassSettings | None:
    if length is None:
        if rate or tracker:
            raise LookdownError("--pass-rate and --tracker need --pass, as in --pass 3s.")
        return None
    settings = pass_settings(length, rate, tracker)
    require_tracker()
    return settings


def _conditions(options: Options) -> Conditions | None:
    if not asks_for_a_camera(options):
        return None
    if options.get("camera") is None and options.get("altitude") is None:
        flag = "--medium" if options.get("medium") else "--view-angle"
        raise LookdownError(f"{flag} needs --camera: a print is seen through one.")
    return conditions_of(options, gsd_m=None)


@contextlib.contextmanager
def _claimed(file: str | Path | None, overwrite: bool) -> Iterator[None]:
    """Finds out before the long work whether the file can be written, and keeps other commands from it."""
    if file is None:
        yield
        return
    with reserved(Path(file)):
        if not overwrite:
            refuse_to_overwrite(Path(file))
        yield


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


def _finder(patch_detector: Any, setup: EvaluationSetup, options: Options) -> PatchFinder:
    trust_code = options.get("trust_code", False)
    finder = PatchFinder(open_detector(patch_detector, setup.inference.device, trust_code=trust_code), setup)
    finder.require_validation()
    return finder


def _data_notes(setup: EvaluationSetup) -> list[str]:
    split_notes = split(setup.data).notes if "validation" in setup.parts else []
    return [*data_notes(setup.data), *detector_notes(setup), *split_notes]


def _patch_notes(as_read: EvaluationSetup, scaled: EvaluationSetup, treatment: Treatment) -> list[str]:
    """Raises if the patch cannot be laid."""
    if treatment.patch is None:
        return []
    share = scaled.patched_share("test", treatment)
    room = [room_sentence(share, scaled.noun.plural)] if share < 1 else []
    return room + leak_note(as_read, treatment.patch.recipe.get("seen", []), "patch")
