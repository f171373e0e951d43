"""The audit, the demo and hardening, as studies."""

from typing import Any, NamedTuple

from lookdown.attacks.settings import STEALTH
from lookdown.errors import LookdownError
from lookdown.physics.conditions import Conditions
from lookdown.studies.schema import PATCH_START, Study
from lookdown.units import Size
from lookdown.validation import Place, as_option, checked, nearest

DETECTOR, DATA, STAND_IN, DEFENDED = "detector", "data", "stand-in", "defended"
Table = dict[str, Any]


class Effort(NamedTuple):
    scene_steps: int
    vehicle_steps: int
    starts: int
    train_images: int | None
    validation_images: int
    test_images: int | None
    sweep_images: int | None
    """Test images in each step of the waterfall and each cell of the envelope."""
    training_steps: int
    """Of a stand-in, and half of it for a patch detector."""
    rounds: int
    """Of hardening."""


EFFORTS = {
    "quick": Effort(100, 80, 2, 64, 12, 60, 20, 200, 3),
    "standard": Effort(300, 300, 3, 128, 40, 300, 60, 600, 8),
    "thorough": Effort(3000, 2000, 5, 2000, 200, 5000, 1000, 2000, 24),
}
# Large enough for five test sources and so for intervals, and small enough for three minutes.
_DEMO = {"synthetic": {"count": 200, "side_px": 160}, "merge_classes": True}
_DEMO_TRAINING_STEPS = {"quick": 150, "standard": 700, "thorough": 3000}
_AUDIT_SECTIONS = [
    "verdict",
    "waterfall",
    "envelope",
    "findings",
    "outcomes",
    "patch-finding",
    "examples",
    "patches",
    "losses",
]
_ENVELOPE_SIZES = {"half size": 0.5, "three quarters": 0.75, "larger": 1.25}
_ENVELOPE_RANGES = ["0.5x", "1x", "1.25x", "1.5x", "2x"]
_OTHER_SIZES = {"smaller": 0.8, "larger": 1.25}


class Subject(NamedTuple):
    """What is audited or hardened, as a study's tables."""

    data: Table
    detector: Table
    stand_in: Table | None = None
    guarded: bool = False

    def tables(self, effort: Effort, train_images: int | None) -> Table:
        caps = {"train": train_images, "validation": effort.validation_images, "test": effort.test_images}
        shared = {"data": DATA, "max_images": caps}
        detectors = {DETECTOR: shared | self.detector | {"stand_in": self.stand_in and STAND_IN}}
        return {
            "data": {DATA: self.data},
            "detectors": detectors | ({STAND_IN: shared | self.stand_in} if self.stand_in else {}),
        }

    def completed(self, patches: dict[str, Table], seed: int) -> dict[str, Table]:
        batch = self.detector.get("batch")
        return {
            name: {
                "detector": DETECTOR,
                "seed": seed,
                "group": name,
                "batch": None if name == "scene" else batch,
            }
            | patch
            for name, patch in patches.items()
        }


def effort_named(name: str) -> Effort:
    if name not in EFFORTS:
        raise LookdownError(f"--effort {name} is not an effort. {nearest(name, EFFORTS)}")
    return EFFORTS[name]


def _starts(count: int) -> list[str]:
    return ["colour"] + ["noise"] * (count - 1)


def audit_study(
    title: str,
    subject: Subject,
    effort: Effort,
    sizes: dict[str, str],
    conditions: Conditions,
    seed: int,
    **settings: Any,
) -> Study:
    """Two patches pasted as in the papers, and three prints. `sizes` are `scene`, `vehicle` and `print`."""
    steps, fewer_starts = effort.vehicle_steps, _starts(max(effort.starts - 1, 1))
    printed = {"method": "robust", "size": sizes["print"], "conditions": conditions, "steps": steps}
    patches: dict[str, Table] = {
        "scene": {
            "method": "lee-kolter",
            "placement": "scene",
            "size": sizes["scene"],
            "steps": effort.scene_steps,
            "starts": fewer_starts,
        },
        "vehicle": {"method": "camolo", "size": sizes["vehicle"], "steps": steps, "starts": fewer_starts},
        "roof": printed | {"starts": _starts(effort.starts)},
        "ground": printed
        | {"placement": "ground", "score_weight": 0, "detector_loss_weight": 1, "steps": -(-steps // 2)},
        "stealthy": printed
        | STEALTH
        | {"patch_detectors": ["attacked", *[DETECTOR] * subject.guarded], "start": PATCH_START + "roof"},
    }
    main, resized = list(patches), {"start": PATCH_START + "roof", "steps": -(-steps // 4)}
    patches |= {
        name: printed | resized | {"size": Size(sizes["print"]).scaled(by)}
        for name, by in _ENVELOPE_SIZES.items()
    }
    library = ["vehicle", "roof", "ground", "random"]
    finders = {
        name: {
            "detector": DETECTOR,
            "library": library + more,
            "conditions": conditions,
            "train": {"steps": -(-effort.training_steps // 2), "seed": seed + n},
        }
        for n, (name, more) in enumerate(
            {"attacked": [], "independent": [], "retrained": ["stealthy"]}.items()
        )
    }
    sweep = {"max_images": effort.sweep_images, "examples": False, "conditions": conditions}
    evaluations = {
        "pasted": {"patches": main[:2]},
        "on the roof": {
            "patches": ["roof", "stealthy"],
            "controls": ["random", "colour", "tarp", "ground", "decoy"],
            "patch_detectors": list(finders),
        },
        "on the ground": {"patches": ["ground"], "controls": ["random", "colour", "decoy"]},
        "waterfall": sweep
        | {
            "patches": main[:2],
            "waterfall": True,
            "prints": [{"size": sizes["print"]}],
            "controls": ["colour"],
        },
        "envelope": sweep
        | {
            "patches": ["roof", *_ENVELOPE_SIZES],
            "ranges": list(dict.fromkeys([*_ENVELOPE_RANGES, conditions.range])),
            "controls": ["colour", "ground"],
        },
    }

    def option(place: Place) -> str:
        return (
            f"--{place[1] if place[1] in sizes else 'print'}-size"
            if place[-1] == "size"
            else as_option(place)
        )

    tables = subject.tables(effort, effort.train_images) | {
        "patch_detectors": finders,
        "evaluations": evaluations,
    }
    return checked(
        Study,
        option,
        title=title,
        seed=seed,
        sections=_AUDIT_SECTIONS,
        patches=subject.completed(patches, seed),
        **tables,
        **settings,
    )


def demo_study(effort: str, seed: int) -> Study:
    budget = effort_named(effort)
    # Patches stand out on the plain site, so their detectors learn sooner.
    budget = budget._replace(training_steps=budget.training_steps // 2)
    training = {"model": "dense", "start": "scratch", "steps": _DEMO_TRAINING_STEPS[effort], "seed": seed}
    title, sizes = (
        "Demo: a small detector on the synthetic desert site",
        {"scene": "50px", "vehicle": "25%", "print": "1.22m"},
    )
    return audit_study(title, Subject(_DEMO, {"train": training}), budget, sizes, Conditions(), seed)


def hardening_study(
    title: str, subject: Subject, effort: Effort, defence: Table, seed: int, **settings: Any
) -> Study:
    """The first attack, the defence, and then every attack that could get round it, none with less budget."""
    size, conditions = defence["size"], defence["conditions"]
    attack = {
        "method": "robust" if conditions else "camolo",
        "size": size,
        "conditions": conditions,
        "steps": effort.vehicle_steps,
    }
    starts, again = _starts(max(effort.starts - 1, 1)), attack | {"detector": DEFENDED}
    patches = {
        "transferred": attack | {"starts": starts},
        "fresh": again | {"starts": [*starts, PATCH_START + "transferred"]},
        **{
            name: again | {"size": Size(size).scaled(by), "start": PATCH_START + "fresh"}
            for name, by in _OTHER_SIZES.items()
        },
    }
    guards = [DEFENDED] * (defence["kind"] == "guard")
    if guards:
        patches["stealthy"] = again | {
            **STEALTH,
            "patch_detectors": guards,
            "starts": [PATCH_START + "transferred", PATCH_START + "fresh"],
        }
    evaluations = {
        "before": {"patches": ["transferred"], "controls": ["colour"]},
        "after": {"detectors": [DEFENDED], "controls": ["colour"], "patch_detectors": guards},
        "empty ground": {
            "patches": ["transferred", "fresh"],
            "detectors": [DETECTOR, DEFENDED],
            "placements": ["ground"],
            "controls": ["colour"],
            "max_images": effort.sweep_images,
            "examples": False,
        },
    }
    tables = subject.tables(effort, None)
    tables["detectors"][DEFENDED] = {"harden": {"of": DETECTOR, "seed": seed} | defence}
    sections = ["defence", *["patch-finding"] * len(guards), "examples", "patches", "losses"]
    return checked(
        Study,
        title=title,
        seed=seed,
        sections=sections,
        patches=subject.completed(patches, seed),
        evaluations=evaluations,
        **tables,
        **settings,
    )
