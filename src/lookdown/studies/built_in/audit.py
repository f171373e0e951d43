"""The audit as a study: patches pasted as in the papers, and prints seen through a camera."""

import math
from typing import NamedTuple

from lookdown.attacks.settings import STEALTH
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.studies.built_in.subject import DETECTOR, Subject, starts
from lookdown.studies.effort import Effort
from lookdown.studies.schema import PATCH_START, Study
from lookdown.units import Size
from lookdown.validation import Place, as_option, checked

_SECTIONS = [
    "verdict", "waterfall", "envelope", "findings", "outcomes", "patch-finding", "examples",
    "patches", "losses",
]  # fmt: skip
_SIZE_FLAGS = {"scene": "--scene-size", "vehicle": "--vehicle-size"}


class Audit(NamedTuple):
    """What an audit is asked to do."""

    title: str
    subject: Subject
    effort: Effort
    conditions: Conditions
    scene_size: Size
    vehicle_size: Size
    print_size: Size
    seed: int
    tuned: bool = True
    min_lost: float | None = None
    min_false_alarms: float | None = None


def audit_study(audit: Audit) -> Study:
    """The study that `audit` runs."""
    others = {
        f"{share:.0%}": _print(audit)
        | {"size": audit.print_size.scaled(math.sqrt(share / 0.17)), "start": PATCH_START + "roof"}
        | {"steps": math.ceil(audit.effort.vehicle_steps / 4)}
        for share in audit.effort.ladder
    }
    patch_detectors = _patch_detectors(audit)
    return checked(
        Study,
        _flag_for,
        title=audit.title,
        seed=audit.seed,
        tuned=audit.tuned,
        min_lost=audit.min_lost,
        min_false_alarms=audit.min_false_alarms,
        sections=_SECTIONS,
        patches=audit.subject.patch_tables(_patches(audit) | others, audit.seed),
        patch_detectors=patch_detectors,
        evaluations=_evaluations(audit, list(others), list(patch_detectors)),
        **audit.subject.tables(audit.effort, audit.effort.train_images),
    )


def _print(audit: Audit) -> Json:
    return {
        "method": "robust",
        "size": audit.print_size,
        "conditions": audit.conditions,
        "steps": audit.effort.vehicle_steps,
    }


def _patches(audit: Audit) -> dict[str, Json]:
    effort = audit.effort
    guards = [DETECTOR] if audit.subject.guarded else []
    return {
        "scene": {
            "method": "lee-kolter",
            "placement": "scene",
            "size": audit.scene_size,
            "steps": effort.scene_steps,
            "starts": starts(effort.starts - 1),
        },
        "vehicle": {
            "method": "camolo",
            "size": audit.vehicle_size,
            "steps": effort.vehicle_steps,
            "starts": starts(effort.starts - 1),
        },
        "roof": _print(audit) | {"starts": starts(effort.starts)},
        "ground": {
            **_print(audit),
            "placement": "ground",
            "score_weight": 0,
            "detector_loss_weight": 1,
            "steps": math.ceil(effort.vehicle_steps / 2),
        },
        "stealthy": {
            **_print(audit),
            **STEALTH,
            "patch_detectors": ["attacked", *guards],
            "start": PATCH_START + "roof",
        },
    }


def _patch_detectors(audit: Audit) -> dict[str, Json]:
    ordinary = ["vehicle", "roof", "ground", "random"]
    libraries = {"attacked": ordinary, "independent": ordinary, "retrained": [*ordinary, "stealthy"]}
    return {
        name: {
            "detector": DETECTOR,
            "library": library,
            "conditions": audit.conditions,
            "train": {"steps": math.ceil(audit.effort.training_steps / 2), "seed": audit.seed + number},
        }
        for number, (name, library) in enumerate(libraries.items())
    }


def _evaluations(audit: Audit, other_sizes: list[str], patch_detectors: list[str]) -> dict[str, Json]:
    sweep = {"max_images": audit.effort.sweep_images, "examples": False, "conditions": audit.conditions}
    return {
        "pasted": {"patches": ["scene", "vehicle"]},
        "on the roof": {
            "patches": ["roof", "stealthy"],
            "controls": ["random", "colour", "tarp", "ground", "decoy"],
            "patch_detectors": patch_detectors,
        },
        "on the ground": {"patches": ["ground"], "controls": ["random", "colour", "decoy"]},
        "waterfall": {
            **sweep,
            "patches": ["scene", "vehicle"],
            "waterfall": True,
            "prints": [{"size": audit.print_size}],
            "controls": ["colour"],
        },
        "envelope": {
            **sweep,
            "patches": ["roof", *other_sizes],
            "ranges": list(dict.fromkeys([audit.conditions.range, *audit.effort.ranges])),
            "controls": ["colour", "ground"],
        },
    }


def _flag_for(place: Place) -> str:
    """The flag that a mistake in the study came from."""
    return _SIZE_FLAGS.get(str(place[1]), "--print-size") if place[-1] == "size" else as_option(place)
