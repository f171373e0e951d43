"""Hardening as a study: the first attacks, the defence, and then every attack that could get round it."""

import math
from typing import NamedTuple

from lookdown.attacks.settings import STEALTH
from lookdown.defences.settings import LARGER, Defence, Threat
from lookdown.records import Json
from lookdown.studies.built_in.subject import DETECTOR, Subject
from lookdown.studies.effort import Effort
from lookdown.studies.schema import PATCH_START, Study
from lookdown.validation import checked

DEFENDED = "defended"
TRANSFERRED = "transferred"
"""The patch of the defence's own size that was made on the detector as it was."""
FRESH = "fresh"
"""The patch of that size that was made on the defended detector."""
_OLD_STRIPS = f"{TRANSFERRED} strips"
_NEW_STRIPS = f"{FRESH} strips"
_CONTROLS = ["random", "colour", "tarp", "ground"]


class _Test(NamedTuple):
    """One size at which the defence is tested, with the names of its patches."""

    threat: Threat
    before: str
    after: str


def hardening_study(
    title: str, subject: Subject, effort: Effort, defence: Defence, tuned: bool, strips: Threat | None = None
) -> Study:
    """Each size is attacked both before the defence and after it, and never with less budget after.

    `strips` are an audit's strips on the ground. The defence is tested against them, but not trained on them.
    """
    guards = [DEFENDED] if defence.kind == "guard" else []
    before, after = _patches(effort, defence)
    if guards:
        after["stealthy"] = after[FRESH] | STEALTH | {"patch_detectors": guards, "start": PATCH_START + FRESH}
    evaluations = {
        "before": {"patches": list(before), "controls": _CONTROLS},
        "after": {
            # Each new search starts from the old patch of its size, so only one old patch is scored again.
            "patches": [TRANSFERRED, *after],
            "detectors": [DEFENDED],
            "controls": _CONTROLS,
            "patch_detectors": guards,
        },
        "empty ground": {
            "patches": [TRANSFERRED, FRESH],
            "detectors": [DETECTOR, DEFENDED],
            "placements": ["ground"],
            "controls": ["colour"],
            "max_images": effort.sweep_images,
            "examples": False,
        },
    }
    patches = before | after
    if strips:
        patches |= _strips(effort, defence, strips)
        evaluations["strips"] = {"patches": [_OLD_STRIPS, _NEW_STRIPS], "controls": ["colour"]}
    tables = subject.tables(effort, train_images=None)
    tables["detectors"][DEFENDED] = {"harden": {"of": DETECTOR, **dict(defence)}}
    return checked(
        Study,
        title=title,
        seed=defence.seed,
        tuned=tuned,
        sections=["defence", *(["patch-finding"] if guards else []), "examples", "patches", "losses"],
        patches=subject.patch_tables(patches, defence.seed),
        evaluations=evaluations,
        **tables,
    )


def _tests(defence: Defence) -> list[_Test]:
    """The ladder; or else the defence's own size, with a smaller and a larger one."""
    main = _Test(defence.main_threat, TRANSFERRED, FRESH)
    if not defence.ladder:
        smaller, larger = (Threat(size=defence.size.scaled(factor)) for factor in (1 / LARGER, LARGER))
        return [
            _Test(smaller, f"{TRANSFERRED} smaller", "smaller"),
            main,
            _Test(larger, f"{TRANSFERRED} larger", "larger"),
        ]
    return [
        main if each == main.threat else _Test(each, f"{TRANSFERRED} {each.size}", f"{FRESH} {each.size}")
        for each in defence.ladder
    ]


def _strips(effort: Effort, defence: Defence, strips: Threat) -> dict[str, Json]:
    """The audit's strips, and a search on the defended detector that starts from them."""
    laid = {"method": "robust", "placement": "strips", "size": strips.size, "conditions": defence.conditions}
    search = {"search": True, "steps": math.ceil(effort.search_steps / 2), "start": PATCH_START + _OLD_STRIPS}
    return {_OLD_STRIPS: laid | {"file": strips.file}, _NEW_STRIPS: laid | search | {"detector": DEFENDED}}


def _patches(effort: Effort, defence: Defence) -> tuple[dict[str, Json], dict[str, Json]]:
    """Those made on the detector as it was, and those made on the defended one."""
    before: dict[str, Json] = {}
    after: dict[str, Json] = {}
    for test in _tests(defence):
        laid = {
            "method": "robust" if defence.conditions else "camolo",
            "size": test.threat.size,
            "aligned": test.threat.aligned,
            "conditions": defence.conditions,
        }
        search = laid | {"search": True, "steps": effort.search_steps}
        if test.threat.file:
            before[test.before] = laid | {"file": test.threat.file}
        elif test.before == TRANSFERRED:
            before[test.before] = search
        else:
            before[test.before] = search | {"start": PATCH_START + TRANSFERRED}
        after[test.after] = search | {"detector": DEFENDED, "start": PATCH_START + test.before}
    return before, after
