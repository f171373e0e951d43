"""Hardening as a study: the first attacks, the defence, and then every attack that could get round it."""

from lookdown.attacks.settings import STEALTH
from lookdown.records import Json
from lookdown.studies.built_in.subject import DETECTOR, Subject
from lookdown.studies.effort import Effort
from lookdown.studies.schema import PATCH_START, Study
from lookdown.units import Size
from lookdown.validation import checked

DEFENDED = "defended"
_OTHER_SIZES = {"smaller": 0.8, "larger": 1.25}


def hardening_study(
    title: str, subject: Subject, effort: Effort, defence: Json, seed: int, tuned: bool
) -> Study:
    """Each size is attacked both before the defence and after it, and never with less budget after."""
    guards = [DEFENDED] if defence["kind"] == "guard" else []
    before, after = _patches(effort, defence, guards)
    evaluations = {
        "before": {"patches": list(before), "controls": ["colour"]},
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
    tables = subject.tables(effort, train_images=None)
    tables["detectors"][DEFENDED] = {"harden": {"of": DETECTOR, "seed": seed} | defence}
    return checked(
        Study,
        title=title,
        seed=seed,
        tuned=tuned,
        sections=["defence", *(["patch-finding"] if guards else []), "examples", "patches", "losses"],
        patches=subject.patch_tables(before | after, seed),
        evaluations=evaluations,
        **tables,
    )


def _patches(effort: Effort, defence: Json, guards: list[str]) -> tuple[dict[str, Json], dict[str, Json]]:
    """Those made on the detector as it was, and those made on the defended one."""
    size, conditions = Size(defence["size"]), defence["conditions"]
    attack = {
        "method": "robust" if conditions else "camolo",
        "size": size,
        "conditions": conditions,
        "steps": effort.vehicle_steps,
    }
    adaptive = attack | {"detector": DEFENDED}
    first_starts = ["colour"] + ["noise"] * (effort.starts - 2)
    before: dict[str, Json] = {"transferred": attack | {"starts": first_starts}}
    after: dict[str, Json] = {"fresh": adaptive | {"starts": [*first_starts, PATCH_START + "transferred"]}}
    for name, factor in _OTHER_SIZES.items():
        resized = {"size": size.scaled(factor)}
        before[f"transferred {name}"] = attack | resized | {"start": PATCH_START + "transferred"}
        after[name] = adaptive | resized | {"start": PATCH_START + "fresh"}
    if guards:
        earlier = [PATCH_START + "transferred", PATCH_START + "fresh"]
        after["stealthy"] = adaptive | STEALTH | {"patch_detectors": guards, "starts": earlier}
    return before, after
