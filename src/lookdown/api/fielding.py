"""`field`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from lookdown import progress
from lookdown.api.evaluating import evaluate
from lookdown.api.loading import opened_with
from lookdown.api.options import DetectorOptions, Options, check_options, conditions_from
from lookdown.api.reporting import Run, report
from lookdown.detectors.matching import match_classes
from lookdown.detectors.opening import OpenDetector
from lookdown.errors import LookdownError
from lookdown.field.boxes import Box, read_boxes
from lookdown.field.clips import Unreadable
from lookdown.field.footage import Take, list_takes
from lookdown.field.gathering import Heights, gather, put_in_place
from lookdown.field.judging import Watcher
from lookdown.field.lengths import metres, true_size_m
from lookdown.field.prediction import predict
from lookdown.field.remarks import remarks
from lookdown.field.survey import Survey, tidy
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.runs.folder import RESULTS, RunFolder, Step, check_run_folder, open_run, read_results
from lookdown.runs.keys import key_of
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.opening import open_data
from lookdown.studies.records import environment

Paths = Sequence[str | Path]


class _Detector(NamedTuple):
    opened: OpenDetector
    watcher: Watcher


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
    _check_out(Path(out))
    takes = list_takes(footage, _listed(control))
    marked = read_boxes(Path(boxes), takes) if boxes else {}
    given_m = None if altitude is None else metres(altitude, "--altitude")
    heights = Heights(given_m, metres(ground, "--ground", any_sign=True), metres(band, "--band"))
    loaded = Patch.load(Path(patch), size=size, kind=placement) if patch else None
    size, placement = (loaded.placement.size, loaded.placement.kind) if loaded else (size, placement)
    size_m = true_size_m(size) if size else None
    _check_settings(size_m, placement, every, detector_gsd)
    conditions = _conditions(data, gsd, camera, medium, loaded is not None and size_m is not None)
    detectors = _detectors([detector, *_listed(also)], classes, options)
    survey = Survey(
        [each.watcher for each in detectors], loaded, size_m, placement == "vehicle", every, detector_gsd
    )
    described = {each.watcher.name: _described(each) for each in detectors}
    key = key_of(
        described, loaded and loaded.key, size_m, placement, every, detector_gsd, options.get("tile")
    )

    with open_run(Path(out), environment(detectors[0].opened.device)) as run:
        scored, notes = _score(run, survey, key, takes, marked)
        key = key_of([step.folder.name for _, step in scored], heights, seed)
        gathered = run.step("gather", key, "Gathering the frames", partial(gather, scored, heights, seed))
        results = {"kind": "field", "trials": [], "detectors": described, **gathered.result}
        results["prediction"] = {}
        if conditions and data:
            laid: dict[str, Any] = {
                "patch": patch,
                "size": size,
                "placement": placement,
                "gsd": gsd,
                "seed": seed,
            }
            for each in detectors:
                simulate = partial(_simulate, each, data, conditions, laid | options)
                predicted = predict(simulate, results["bands"], conditions.camera, detector_gsd)
                results["prediction"][each.watcher.name] = predicted["points"]
                notes += predicted["notes"]
        results["settings"] = {
            "patch": patch and Path(patch).name,
            "size": size,
            "placement": placement,
            "every": every,
            "detector_gsd_m": detector_gsd,
            "band_m": heights.band_m,
            "unit": "ft" if band.strip().lower().endswith("ft") else "m",
            "simulation": conditions
            and {
                "data": Path(data or "").name,
                "camera": conditions.camera.name,
                "medium": Path(conditions.medium).name,
            },
        }
        results["notes"] = list(dict.fromkeys(notes + remarks(results)))
        put_in_place(scored, gathered, run.path)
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


def _conditions(
    data: str | Path | None, gsd: float | None, camera: Any, medium: str | Path | None, has_print: bool
) -> Conditions | None:
    """Mistakes in the simulation's settings are raised now, not after hours of footage."""
    if not (data or gsd or camera or medium):
        return None
    if not (data and camera and has_print):
        raise LookdownError(
            "The simulation's prediction needs --data, --camera, --patch and its true --size."
        )
    if any(scene.gsd_m is None for scene in open_data(data, gsd_m=gsd).scenes):
        raise LookdownError(f"{data} has no ground resolution. Give it with --gsd (metres a pixel).")
    return conditions_from(camera, None, medium)


def _detectors(
    sources: Sequence[Any], classes: Sequence[str] | None, options: DetectorOptions
) -> list[_Detector]:
    """Weights and class names are the first detector's."""
    shared: Any = {
        name: value for name, value in options.items() if name not in ("weights", "detector_classes")
    }
    footage = select_classes(Dataset("the footage", "images", [], [], [], labelled=False), classes, True)
    detectors: dict[str, _Detector] = {}
    for source in sources:
        opened, inference = opened_with(source, shared if detectors else options)
        _, matched = match_classes(opened.model, opened.name, footage, {})
        threshold = options.get("threshold")
        if threshold is None:
            threshold = opened.card["threshold"] if opened.card else DEFAULT_THRESHOLD
        name = Path(opened.name).name or opened.name
        name += f" ({len(detectors) + 1})" * (name in detectors)
        detectors[name] = _Detector(opened, Watcher(name, matched, inference, threshold))
    return list(detectors.values())


def _described(detector: _Detector) -> dict[str, Any]:
    counted = [own for own, _ in detector.watcher.detector.pairs()]
    return {"key": detector.opened.key, "threshold": detector.watcher.threshold, "classes": counted}


def _score(
    run: RunFolder, survey: Survey, key: str, takes: Sequence[Take], boxes: dict[Take, list[Box]]
) -> tuple[list[tuple[Take, Step]], list[str]]:
    """One broken file does not cost the rest of a day's footage."""
    scored, notes = [], []
    for take in takes:
        own = boxes.get(take, [])
        try:
            take_key = key_of(key, take.key(), [box[:-1] for box in own])
            step = run.step("footage", take_key, take.name, partial(survey.score, take, own))
        except Unreadable as error:
            notes.append(str(error).replace(str(take.path), take.name))
            progress.say(f"Leaving out {take.name}.")
            continue
        tidy(step.folder)
        scored.append((take, step))
        notes += step.result["notes"]
    if not any(take.role == "patch" for take, _ in scored):
        raise LookdownError("\n".join(notes))
    return scored, notes


def _simulate(
    detector: _Detector, data: str | Path, conditions: Conditions, options: dict[str, Any], seen_as: str
) -> dict[str, Any]:
    through: dict[str, Any] = {"camera": conditions.camera, "medium": conditions.medium, "altitude": seen_as}
    same: dict[str, Any] = {"threshold": detector.watcher.threshold, "merge_classes": True}
    return evaluate(detector.opened, data, **options | through | same)
