"""`field`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.loading import opened_with, set_up
from lookdown.api.options import conditions_from
from lookdown.api.reporting import Run, report
from lookdown.conclusions.field import caveats
from lookdown.detectors.matching import match_classes
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.fieldwork.footage.boxes import Box, Subject, read_boxes
from lookdown.fieldwork.footage.files import FootageFile, list_footage
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.fieldwork.scoring.frame_records import ScoredClip
from lookdown.fieldwork.scoring.gathering import Heights, gather
from lookdown.fieldwork.scoring.passes import passes_of
from lookdown.fieldwork.scoring.prediction import predict
from lookdown.fieldwork.scoring.scorer import FootageScorer
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD
from lookdown.options import DetectorOptions, Options, check_options
from lookdown.passes.settings import TrackerGiven, TrackerSettings, can_track, tracker_settings
from lookdown.passes.tracker import require_tracker
from lookdown.patches.patch import Patch
from lookdown.results.field import FieldPasses, FieldResults, FieldSettings, Role, SimulationSettings
from lookdown.runs.folder import RESULTS, check_run_folder, open_run, read_results
from lookdown.runs.keys import key_of
from lookdown.runs.workers import require_alone
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.nouns import noun_for
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import scored_scenes
from lookdown.studies.environment import environment
from lookdown.units import Size, metres

Paths = str | Path | Sequence[str | Path]
_FIRST_DETECTOR_ONLY = ("weights", "detector_classes", "imgsz")


def field(
    detector: Any,
    *footage: str | Path,
    out: str | Path = "lookdown-field",
    patch: str | Path | None = None,
    size: str | None = None,
    placement: str | None = None,
    boxes: str | Path | None = None,
    control: Paths = (),
    bare: Paths = (),
    also: Sequence[Any] = (),
    altitude: str | None = None,
    ground: str = "0m",
    band: str = "50ft",
    every: int = 1,
    detector_gsd: float | None = None,
    data: str | Path | None = None,
    gsd: float | None = None,
    camera: Any = None,
    medium: str | Path | None = None,
    classes: Sequence[str] | None = None,
    tracker: TrackerGiven = None,
    seed: int = 0,
    **options: Unpack[DetectorOptions],
) -> Run:
    """Score photos and video of a printed patch, with `detector` and any in `also`. The same call resumes.

    `control` is footage of the control print, and `bare` is footage of the target with nothing on it.
    With `data` and `camera`, the simulation's prediction is set beside the measurements.
    """
    check_options(options, DetectorOptions)
    check_options({"seed": seed}, Options)
    require_alone("field")
    _check_out(Path(out))
    by_role = {Role.PATCH: footage, Role.CONTROL: _as_list(control), Role.BARE: _as_list(bare)}
    listing = list_footage(by_role, other_inputs=[patch, boxes, data])
    user_boxes = read_boxes(Path(boxes), listing.files) if boxes else {}
    heights = Heights(
        given_m=None if altitude is None else metres(altitude, "--altitude"),
        ground_m=metres(ground, "--ground", any_sign=True),
        band_m=metres(band, "--band"),
    )
    loaded = Patch.load(Path(patch), size=size, kind=placement) if patch else None
    if loaded:
        size = loaded.placement.size
        placement = loaded.placement.kind
    size_m = Size(size).in_metres if size else None
    _check_settings(size_m, placement, every, detector_gsd)
    _check_bare_footage(listing.files, user_boxes)
    tracking = tracker_settings(tracker)
    if tracker is not None:
        require_tracker()
    simulating = any((data, gsd, camera, medium))
    if simulating and not (data and camera and loaded and size_m):
        raise LookdownError(
            "The simulation's prediction needs --data, --camera, --patch and its true --size."
        )
    treatment = Treatment(loaded, 1, conditions_from(camera, None, medium) if simulating else None, seed)
    detectors = _open_detectors([detector, *_as_list(also)], classes, options)
    # Before the footage, so that a mistake in the data is not found after hours.
    setups = {each.name: _simulation_setup(each, data, gsd, treatment) for each in detectors if data}
    noun = noun_for(detectors[0].record.classes)
    scorer = FootageScorer(
        detectors=detectors,
        patch=loaded,
        print_size_m=size_m,
        on_roof=placement == "vehicle",
        every=every,
        detector_gsd_m=detector_gsd,
        seed=seed,
        noun=noun.singular,
    )
    settings = FieldSettings(
        patch=Path(patch).name if patch else None,
        size=size,
        placement=placement,
        every=every,
        detector_gsd_m=detector_gsd,
        simulation=_simulation_settings(data, treatment),
        band=band.strip().lower(),
        seed=seed,
    )

    with open_run(Path(out), environment(detectors[0].opened.device)) as run:
        scored = scorer.score_all(run, listing.files, user_boxes)
        gathered = gather(run, scored.clips, heights, seed)
        predictions = {
            name: predict(replace(setup, run=run), treatment, gathered.bands, detector_gsd)
            for name, setup in setups.items()
        }
        results = FieldResults(
            kind="field",
            detectors={each.name: each.record for each in detectors},
            noun=noun.singular,
            nouns=noun.plural,
            files=gathered.files,
            skipped=dict(listing.skipped),
            overall=gathered.overall,
            bands=gathered.bands,
            passes=_passes(scored.clips, detectors, tracking, every, seed) if can_track() else {},
            settings=settings,
            prediction={name: prediction.points for name, prediction in predictions.items()},
            notes=[],
        )
        notes = [*scored.notes, *listing.notes()]
        notes += [note for prediction in predictions.values() for note in prediction.notes]
        notes += caveats(results)
        stored = results.model_copy(update={"notes": list(dict.fromkeys(notes))}).as_json()
        run.publish(stored | {"key": key_of(stored), "environment": run.environment}, {})
        return report(run.path)


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _check_out(out: Path) -> None:
    check_run_folder(out)
    if (out / RESULTS).exists() and read_results(out).get("kind") != "field":
        raise LookdownError(f"{out} holds a run that is not a field test. Give another --out.")


def _check_settings(
    size_m: tuple[float, float] | None, placement: str | None, every: int, detector_gsd: float | None
) -> None:
    if placement == "strips":
        raise LookdownError(
            "`field` follows one rectangular print, so it cannot score strips. Follow the whole flight with "
            "`lookdown detect --track` instead."
        )
    if placement not in (None, "scene", "vehicle", "ground"):
        raise LookdownError(f"--placement is {placement}. Give vehicle (on the target), ground or scene.")
    if every < 1:
        raise LookdownError(f"--every is {every}. Give 1 to score every frame, or more to skip some.")
    if detector_gsd is not None and not 0 < detector_gsd < 100:
        raise LookdownError(f"--detector-gsd is {detector_gsd}. Give metres a pixel, such as 0.15.")
    if detector_gsd and size_m is None:
        raise LookdownError(
            "--detector-gsd takes its scale from the print. Give its true --size, such as 4ft."
        )


def _check_bare_footage(files: Sequence[FootageFile], boxes: Mapping[FootageFile, Sequence[Box]]) -> None:
    """The target is judged by its box where it is bare, so it must be judged by its box under the print."""

    def has_target_box(file: FootageFile) -> bool:
        return any(box.subject is Subject.TARGET for box in boxes.get(file, ()))

    bare_files = [file for file in files if file.role is Role.BARE]
    for file in bare_files:
        if not has_target_box(file):
            raise LookdownError(
                f"--bare: nothing says where the target is in {file.name}. "
                f"Add a row to --boxes, such as {file.name},0,vehicle,935,515,50,44."
            )
    if bare_files and not any(has_target_box(file) for file in files if file.role is Role.PATCH):
        raise LookdownError(
            "--bare compares the target bare and under the print, so it needs the target's box in the "
            "footage of the print too. Add a row to --boxes whose object is vehicle."
        )


def _open_detectors(
    sources: Sequence[Any], classes: Sequence[str] | None, options: DetectorOptions
) -> list[FieldDetector]:
    """Each under a name that holds no path and that no other has."""
    for_others: Any = {name: value for name, value in options.items() if name not in _FIRST_DETECTOR_ONLY}
    unlabelled = Dataset("the footage", "images", [], [], [], labelled=False)
    footage = select_classes(unlabelled, classes, merge=True)
    detectors: dict[str, FieldDetector] = {}
    for source in sources:
        opened, inference = opened_with(source, for_others if detectors else options)
        _, matched = match_classes(opened.model, opened.name, footage, {})
        threshold = options.get("threshold")
        if threshold is None:
            threshold = opened.card.threshold if opened.card else DEFAULT_THRESHOLD
        name = Path(opened.name).name or opened.name
        if name in detectors:
            name = f"{name} ({len(detectors) + 1})"
        detectors[name] = FieldDetector(name, opened, matched, inference, threshold)
    return list(detectors.values())


def _passes(
    clips: Sequence[ScoredClip],
    detectors: Sequence[FieldDetector],
    tracking: TrackerSettings,
    every: int,
    seed: int,
) -> dict[str, FieldPasses]:
    passes = {}
    for detector in detectors:
        if figures := passes_of(
            clips, detector.name, tracking.for_threshold(detector.threshold), every, seed
        ):
            passes[detector.name] = figures
    return passes


def _simulation_setup(
    detector: FieldDetector, data: str | Path, gsd: float | None, treatment: Treatment
) -> EvaluationSetup:
    """On the data's test scenes, with the classes and threshold that the footage is scored at."""
    assert treatment.patch
    in_scene = treatment.patch.placement.kind == "scene"

    def choose(dataset: Dataset, chipped: Callable[[Sequence[Scene]], list[Scene]]) -> dict[str, Selection]:
        scenes = scored_scenes(dataset)
        return {"test": Selection.of(chipped(scenes) if in_scene else scenes)}

    options: Options = {
        "gsd": gsd,
        "merge_classes": True,
        "threshold": detector.threshold,
        "tile": detector.inference.tile_px,
        "batch": detector.inference.batch,
    }
    setup = set_up(detector.opened, data, options, choose)
    treatment.check(setup.part("test").scenes)
    return replace(setup, detector=detector.matched)


def _simulation_settings(data: str | Path | None, treatment: Treatment) -> SimulationSettings | None:
    if data is None or treatment.conditions is None:
        return None
    return SimulationSettings(
        data=Path(data).resolve().name,
        camera=treatment.conditions.camera.name,
        medium=Path(treatment.conditions.medium).name,
    )
