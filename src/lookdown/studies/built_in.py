"""The audit and the demo, as studies."""

from typing import Any, NamedTuple

from lookdown.errors import LookdownError
from lookdown.studies.schema import Study
from lookdown.validation import Place, as_option, checked, nearest

DETECTOR, DATA, STAND_IN = "detector", "data", "stand-in"


class Effort(NamedTuple):
    scene_steps: int
    vehicle_steps: int
    starts: int
    train_images: int | None
    validation_images: int
    test_images: int | None
    stand_in_steps: int


EFFORTS = {
    "quick": Effort(100, 80, 2, 64, 16, 80, 200),
    "standard": Effort(400, 400, 3, 128, 48, 300, 600),
    "thorough": Effort(3000, 2000, 5, 2000, 200, 5000, 2000),
}
# Large enough for five test sources and so for intervals, and small enough for three minutes.
_DEMO = {"synthetic": {"count": 200, "side_px": 160}, "merge_classes": True}
_DEMO_TRAINING_STEPS = {"quick": 150, "standard": 700, "thorough": 3000}


def effort_named(name: str) -> Effort:
    if name not in EFFORTS:
        raise LookdownError(f"--effort {name} is not an effort. {nearest(name, EFFORTS)}")
    return EFFORTS[name]


def audit_study(
    title: str,
    data: dict[str, Any],
    detector: dict[str, Any],
    effort: Effort,
    scene_size: str,
    vehicle_size: str,
    seed: int,
    stand_in: dict[str, Any] | None = None,
    **settings: Any,
) -> Study:
    """One patch in the scene and one on every vehicle, each from several starts and beside its controls."""
    caps = {"train": effort.train_images, "validation": effort.validation_images, "test": effort.test_images}
    shared = {"data": DATA, "max_images": caps}
    detectors = {DETECTOR: shared | detector | {"stand_in": stand_in and STAND_IN}}
    if stand_in:
        detectors[STAND_IN] = shared | stand_in
    each = {"detector": DETECTOR, "seed": seed, "starts": ["colour"] + ["noise"] * (effort.starts - 1)}
    patches: dict[str, dict[str, Any]] = {
        "scene": {
            "method": "lee-kolter",
            "size": scene_size,
            "placement": "scene",
            "steps": effort.scene_steps,
        },
        "vehicle": {"method": "camolo", "size": vehicle_size, "steps": effort.vehicle_steps},
    }
    if detector.get("batch"):
        patches["vehicle"]["batch"] = detector["batch"]
    patches = {name: patch | each | {"group": name} for name, patch in patches.items()}

    def option(place: Place) -> str:
        return f"--{place[1]}-size" if place[-1] == "size" else as_option(place)

    return checked(
        Study,
        option,
        title=title,
        seed=seed,
        data={DATA: data},
        detectors=detectors,
        patches=patches,
        **settings,
    )


def demo_study(effort: str, seed: int) -> Study:
    budget = effort_named(effort)
    training = {"model": "dense", "start": "scratch", "steps": _DEMO_TRAINING_STEPS[effort], "seed": seed}
    title = "Demo: a small detector on the synthetic desert site"
    return audit_study(title, _DEMO, {"train": training}, budget, "50px", "25%", seed)
