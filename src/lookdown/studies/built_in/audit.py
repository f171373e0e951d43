"""The audit as a study: a ladder of prints seen through a camera, and patches pasted as in the papers."""

import math
from typing import NamedTuple

from lookdown.attacks.settings import STEALTH
from lookdown.conclusions.heights import ranges_to_try
from lookdown.detectors.models.catalogue import crop_px_for
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.passes.planning import can_be_flown
from lookdown.passes.settings import PassSettings, TrackerSettings, can_track
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.scenes.scene import Scene
from lookdown.studies.built_in.print_sizes import TargetSize, target_size
from lookdown.studies.built_in.subject import DETECTOR, Subject
from lookdown.studies.effort import Effort
from lookdown.studies.schema import PATCH_START, Study
from lookdown.units import Size
from lookdown.validation import Place, as_option, checked

ROOF = "roof"
"""The rung of the audit's print size."""
_SECTIONS = [
    "verdict", "ladder", "altitude", "threshold", "patch-detection", "waterfall", "outcomes", "examples",
    "patches",
]  # fmt: skip
_SIZE_FLAGS = {"scene": "--scene-size", "vehicle": "--vehicle-size"}
_ROOF_CONTROLS = ["random", "colour", "tarp", "ground"]
_PATCH_CROP_OVER_TARGET = 1.3
"""A print lies within its target, so a patch detector needs less ground around it, and learns sooner."""
_LARGER_RUNGS = 3
"""Only this many, from the top, are also made without the weights and seen from other ranges."""


class Audit(NamedTuple):
    """What an audit is asked to do."""

    title: str
    subject: Subject
    effort: Effort
    conditions: Conditions
    scene_size: Size
    vehicle_size: Size
    print_size: Size | None
    """By default it follows the targets' size."""
    seed: int
    tracker: TrackerSettings = TrackerSettings()
    tuned: bool = True
    min_lost: float | None = None
    min_false_alarms: float | None = None


def study_without_patches(audit: Audit) -> Study:
    """The audit's data and detector alone. Once they are open, the targets' size is known."""
    tables = audit.subject.tables(audit.effort, audit.effort.train_images)
    return checked(Study, title=audit.title, seed=audit.seed, **tables)


def audit_study(audit: Audit, setup: EvaluationSetup) -> Study:
    """The study that `audit` runs. Its sizes, heights and passes follow the data of `setup`."""
    target = target_size(setup)
    test = setup.parts["test"].scenes
    print_size = audit.print_size or target.sheet
    rungs = _rungs(audit, print_size, target)
    larger = list(rungs)[-_LARGER_RUNGS:]
    without_weights = _without_weights(audit, {name: rungs[name] for name in larger})
    top = larger[-1]
    patches = {
        **_pasted(audit),
        **rungs,
        **without_weights,
        "stealthy": _stealthy(audit, top, rungs[top]),
        **_on_the_ground(audit, print_size, target),
    }
    ordinary = [*larger[-2:], *list(without_weights)[-2:], "random"]
    patch_detectors = _patch_detectors(audit, ordinary, setup.part("train", audit.conditions).scenes)
    evaluations: dict[str, Json] = {
        "pasted": {"patches": ["scene", "vehicle"], "controls": ["random", "colour"]},
        "on the roof": {"patches": list(rungs)[:-1], "controls": _ROOF_CONTROLS, "examples": False},
        "watched for": {
            "patches": [top, "stealthy"],
            "controls": _ROOF_CONTROLS,
            "patch_detectors": list(patch_detectors),
        },
        "without weights": {"patches": list(without_weights), "controls": _ROOF_CONTROLS, "examples": False},
        "on the ground": {"patches": ["ground"], "controls": ["colour", "decoy"]},
        "in strips": {"patches": ["strips"], "controls": ["colour"]},
        **_sweeps(audit, print_size, larger, test),
    }
    return checked(
        Study,
        _flag_for,
        title=audit.title,
        seed=audit.seed,
        tuned=audit.tuned,
        min_lost=audit.min_lost,
        min_false_alarms=audit.min_false_alarms,
        print_size=print_size,
        sections=_SECTIONS,
        **(_passes(audit) if can_be_flown(test, audit.conditions) and audit.effort.passes else {}),
        patches=audit.subject.patch_tables(patches, audit.seed),
        patch_detectors=patch_detectors,
        evaluations={name: each for name, each in evaluations.items() if each["patches"]},
        **audit.subject.tables(audit.effort, audit.effort.train_images, with_ensemble=True),
    )


def _print(audit: Audit, size: Size) -> Json:
    return {
        "method": "robust",
        "search": True,
        "size": size,
        "conditions": audit.conditions,
        "steps": audit.effort.search_steps,
    }


def _rungs(audit: Audit, print_size: Size, target: TargetSize) -> dict[str, Json]:
    """The prints on the roof, smallest first. Each above the print size also tries the one below it."""
    sizes = {f"{ROOF} {size}": size for size in map(target.rung, audit.effort.ladder) if size != print_size}
    sizes[ROOF] = print_size

    def area(name: str) -> float:
        # A print size in another unit cannot be compared, and stands where the default would.
        return target.area(sizes[name]) or target.area(target.sheet) or 0

    rungs: dict[str, Json] = {}
    for name in sorted(sizes, key=area):
        rung = _print(audit, sizes[name])
        if name != ROOF:
            rung["aligned"] = True
        if ROOF in rungs:
            rung["start"] = PATCH_START + list(rungs)[-1]
        rungs[name] = rung
    return rungs


def _without_weights(audit: Audit, rungs: dict[str, Json]) -> dict[str, Json]:
    """The same prints, by an attacker who has only other detectors."""
    ensemble = list(audit.subject.ensemble)
    if not ensemble:
        return {}
    limit = {"steps": math.ceil(audit.effort.search_steps / 2), "ensemble": ensemble}
    patches: dict[str, Json] = {}
    for name, rung in rungs.items():
        start = PATCH_START + list(patches)[-1] if patches else None
        patches[f"{name} without weights"] = rung | limit | {"start": start}
    return patches


def _stealthy(audit: Audit, name: str, rung: Json) -> Json:
    """It is made at the largest size, where a faint print has most room to work."""
    guards = [DETECTOR] if audit.subject.guarded else []
    return rung | STEALTH | {"patch_detectors": ["attacked", *guards], "start": PATCH_START + name}


def _on_the_ground(audit: Audit, print_size: Size, target: TargetSize) -> dict[str, Json]:
    limit = {"steps": math.ceil(audit.effort.search_steps / 2)}
    return {
        "ground": _print(audit, print_size) | limit | {"placement": "ground"},
        "strips": _print(audit, target.strip) | limit | {"placement": "strips"},
    }


def _pasted(audit: Audit) -> dict[str, Json]:
    return {
        "scene": {
            "method": "lee-kolter",
            "search": True,
            "placement": "scene",
            "size": audit.scene_size,
            "steps": audit.effort.scene_steps,
        },
        "vehicle": {
            "method": "camolo",
            "search": True,
            "size": audit.vehicle_size,
            "steps": math.ceil(audit.effort.search_steps / 2),
        },
    }


def _patch_detectors(audit: Audit, ordinary: list[str], train: list[Scene]) -> dict[str, Json]:
    libraries = {"attacked": ordinary, "independent": ordinary, "retrained": [*ordinary, "stealthy"]}
    steps = audit.effort.patch_detector_steps or math.ceil(audit.effort.training_steps / 2)
    crop_px = crop_px_for(train, _PATCH_CROP_OVER_TARGET)
    return {
        name: {
            "detector": DETECTOR,
            "library": library,
            "conditions": audit.conditions,
            "train": {"steps": steps, "crop_px": crop_px, "seed": audit.seed + number},
        }
        for number, (name, library) in enumerate(libraries.items())
    }


def _sweeps(audit: Audit, print_size: Size, rungs: list[str], test: list[Scene]) -> dict[str, Json]:
    sweep = {
        "max_images": audit.effort.sweep_images,
        "stop_when_settled": True,
        "examples": False,
        "conditions": audit.conditions,
    }
    others = audit.effort.ranges
    if others is None:
        gsds_m = [scene.gsd_m for scene in test if scene.gsd_m]
        others = tuple(
            ranges_to_try(audit.conditions.camera, max(gsds_m) if len(gsds_m) == len(test) else None)
        )
    ranges = list(dict.fromkeys([audit.conditions.range, *others]))
    return {
        "waterfall": {
            **sweep,
            "patches": ["scene", "vehicle"],
            "waterfall": True,
            "prints": [{"size": print_size}],
            "controls": [],
        },
        "envelope": {**sweep, "patches": rungs, "ranges": ranges, "controls": ["colour"]},
    }


def _passes(audit: Audit) -> Json:
    if can_track():
        passes = PassSettings(most=audit.effort.passes, tracker=audit.tracker)
        return {"passes": passes, "best_frame_steps": audit.effort.best_frame_steps}
    return {"notes": ["Only single frames were scored. Whole passes need a tracker, from the `track` extra."]}


def _flag_for(place: Place) -> str:
    """The flag that a mistake in the study came from."""
    return _SIZE_FLAGS.get(str(place[1]), "--print-size") if place[-1] == "size" else as_option(place)
