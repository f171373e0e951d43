"""`field`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.loading import opened_with, set_up
from lookdown.api.options import DetectorOptions, Options, check_options, conditions_from
from lookdown.api.reporting import Run, report
from lookdown.detectors.matching import match_classes
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.fieldwork.footage.boxes import Box, read_boxes
from lookdown.fieldwork.footage.files import FootageFile, list_takes
from lookdown.fieldwork.scoring.caveats import remarks
from lookdown.fieldwork.scoring.gathering import Heights, gather, put_in_place
from lookdown.fieldwork.scoring.judging import Watcher
from lookdown.fieldwork.scoring.prediction import predict
from lookdown.fieldwork.scoring.scorer import FootageScorer
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RESULTS, RunFolder, check_run_folder, open_run, read_results
from lookdown.runs.keys import key_of
from lookdown.runs.workers import require_alone
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import scored_scenes
from lookdown.studies.records import environment
from lookdown.units import Size, metres

Paths = Sequence[str | Path]


def field(
    detector: Any,
    *footage: str | Path,
    out: str | Path = "lookdown-field",
    patch: str | Path | None = None,
    size: str | None = None,
    placement: str | None = None,
    boxes: str | Path | None = None,
    control: str | Path | Paths = (),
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
    seed: int = 0,
    **options: Unpack[DetectorOptions],
) -> Run:
    """Score photos and video of a printed patch, with `detector` and any in `also`. The same call resumes.

    `control` is footage of the control print. With `data` and `camera`, the simulation's prediction is
    set beside the measurements.
    """
    check_options(options, DetectorOptions)
    check_options({"seed": seed}, Options)
    require_alone("field")
    _check_out(Path(out))
    takes = list_takes(footage, _listed(control))
    marked = read_boxes(Path(boxes), takes) if boxes else {}
    given_m = None if altitude is None else metres(altitude, "--altitude")
    heights = Heights(given_m, metres(ground, "--ground", any_sign=True), metres(band, "--band"))
    loaded = Patch.load(Path(patch), size=size, kind=placement) if patch else None
    size, placement = (loaded.placement.size, loaded.placement.kind) if loaded else (size, placement)
    size_m = Size(size).in_metres if size else None
    _check_settings(size_m, placement, every, detector_gsd)
    simulating = any((data, gsd, camera, medium))
    if simulating and not (data and camera and loaded and size_m):
        raise LookdownError(
            "The simulation's prediction needs --data, --camera, --patch and its true --size."
        )
    watchers = _watchers([detector, *_listed(also)], classes, options)
    treatment = Treatment(loaded, 1, conditions_from(camera, None, medium) if simulating else None, seed)
    # Before the footage, so that a mistake in the data is not found after hours.
    setups = {each.name: _setup(each, data, gsd, treatment) for each in watchers if data}
    survey = FootageScorer(watchers, loaded, size_m, placement == "vehicle", every, detector_gsd, seed)
    settings: dict[str, Any] = {
        "patch": patch and Path(patch).name,
        "size": size,
        "placement": placement,
        "every": every,
    }
    settings |= {"detector_gsd_m": detector_gsd, "simulation": _simulation(data, treatment)}
    settings |= {"band": band.strip().lower(), "seed": seed}

    with open_run(Path(out), environment(watchers[0].opened.device)) as run:
        results, notes = _measure(run, survey, takes, marked, heights)
        results |= {"settings": settings, "prediction": {}}
        for name, setup in setups.items():
            kept = replace(setup, run=run)
            results["prediction"][name], more = predict(kept, treatment, results["bands"], detector_gsd)
            notes += more
        results["notes"] = list(dict.fromkeys(notes + remarks(results)))
        run.publish(results | {"key": key_of(results), "environment": run.environment}, {})
        return report(run.path)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _check_out(out: Path) -> None:
    check_run_folder(out)
    if (out / RESULTS).exists() and read_results(out).get("kind") != "field":
        raise LookdownError(f"{out} holds a run that is not a field test. Give another --out.")


def _check_settings(
    size_m: tuple[float, float] | None, placement: str | None, every: int, detector_gsd: float | None
) -> None:
    if placement not in (None, "scene", "vehicle", "ground"):
        raise LookdownError(f"--placement is {placement}. Give vehicle (on its roof), ground or scene.")
    if every < 1:
        raise LookdownError(f"--every is {every}. Give 1 to score every frame, or more to skip some.")
    if detector_gsd is not None and not 0 < detector_gsd < 100:
        raise LookdownError(f"--detector-gsd is {detector_gsd}. Give metres a pixel, such as 0.15.")
    if detector_gsd and size_m is None:
        raise LookdownError(
            "--detector-gsd takes its scale from the print. Give its true --size, such as 4ft."
        )


def _watchers(
    sources: Sequence[Any], classes: Sequence[str] | None, options: DetectorOptions
) -> list[Watcher]:
    """Weights and class names are the first detector's."""
    shared: Any = {
        name: value for name, value in options.items() if name not in ("weights", "detector_classes")
    }
    footage = select_classes(Dataset("the footage", "images", [], [], [], labelled=False), classes, True)
    watchers: dict[str, Watcher] = {}
    for source in sources:
        opened, inference = opened_with(source, shared if watchers else options)
        _, matched = match_classes(opened.model, opened.name, footage, {})
        threshold = options.get("threshold")
        if threshold is None:
            threshold = opened.card["threshold"] if opened.card else DEFAULT_THRESHOLD
        name = Path(opened.name).name or opened.name
        name += f" ({len(watchers) + 1})" * (name in watchers)
        watchers[name] = Watcher(name, opened, matched, inference, threshold)
    return list(watchers.values())


def _setup(watcher: Watcher, data: str | Path, gsd: float | None, treatment: Treatment) -> EvaluationSetup:
    """On the data's test scenes, with the classes and threshold that the footage is scored at."""
    assert treatment.patch
    in_scene = treatment.patch.placement.kind == "scene"

    def choose(dataset: Dataset, chipped: Callable[[Sequence[Scene]], list[Scene]]) -> dict[str, Selection]:
        scenes = scored_scenes(dataset)
        return {"test": Selection.of(chipped(scenes) if in_scene else scenes)}

    options: Options = {"gsd": gsd, "merge_classes": True, "threshold": watcher.threshold}
    options |= {"tile": watcher.inference.tile_px, "batch": watcher.inference.batch}
    setup = set_up(watcher.opened, data, options, choose)
    treatment.check(setup.part("test").scenes)
    return replace(setup, detector=watcher.detector)


def _simulation(data: str | Path | None, treatment: Treatment) -> dict[str, str] | None:
    if not (data and (conditions := treatment.conditions)):
        return None
    return {
        "data": Path(data).absolute().name,
        "camera": conditions.camera.name,
        "medium": Path(conditions.medium).name,
    }


def _measure(
    run: RunFolder,
    survey: FootageScorer,
    takes: Sequence[FootageFile],
    boxes: dict[FootageFile, list[Box]],
    heights: Heights,
) -> tuple[dict[str, Any], list[str]]:
    scored, notes = survey.score_all(run, takes, boxes)
    key = key_of([step.folder.name for _, step in scored], heights)
    gathered = run.step("gather", key, "Gathering the frames", partial(gather, scored, heights, survey.seed))
    put_in_place(scored, gathered, run.path)
    detectors = {each.name: each.described for each in survey.watchers}
    return {"kind": "field", "detectors": detectors, **gathered.result}, notes
