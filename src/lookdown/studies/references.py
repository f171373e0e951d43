"""Names in a study that refer to nothing, or round in a circle."""

from collections.abc import Collection, Iterator
from graphlib import CycleError
from typing import NamedTuple

from lookdown.studies.schema import PLAIN_LIBRARY, Study
from lookdown.validation import Place, nearest


class _Reference(NamedTuple):
    place: Place
    kind: str
    """What the names stand for, in words."""
    known: Collection[str]
    names: Collection[str | None] | None


def dangling(study: Study) -> Iterator[tuple[Place, str]]:
    """Each name that the study uses and does not declare, with its place."""
    for place, kind, known, names in _references(study):
        for name in filter(None, names or ()):
            if name not in known:
                yield place, f"The study has no {kind} {name}. {nearest(name, known)}"


def circular(study: Study) -> list[tuple[Place, str]]:
    """A mistake if some patches or patch detectors each need the next to be made first."""
    try:
        study.making_order()
    except CycleError as error:
        circle = error.args[1]
        names = ", ".join(making.name for making in reversed(circle))
        return [(tuple(circle[0]), f"These each need the next to be made first: {names}.")]
    return []


def _references(study: Study) -> Iterator[_Reference]:
    detectors = study.detectors
    patches = [*dict.fromkeys(patch.group for patch in study.patches.values()), *study.patches]
    guarded = [name for name, entry in detectors.items() if entry.harden and entry.harden.kind == "guard"]
    loaded = [name for name, entry in detectors.items() if entry.load]
    finders = [*study.patch_detectors, *guarded]
    for position, (name, entry) in enumerate(detectors.items()):
        table = ("detectors", name)
        yield _Reference((*table, "data"), "data set", study.data, [entry.data])
        yield _Reference((*table, "stand_in"), "detector", detectors, entry.stand_ins)
        if entry.harden:
            earlier = list(detectors)[:position]
            yield _Reference((*table, "harden"), "earlier detector", earlier, [entry.harden.of])
    for name, patch in study.patches.items():
        table = ("patches", name)
        yield _Reference((*table, "detector"), "detector", detectors, [patch.detector])
        yield _Reference(
            (*table, "patch_detectors"), "patch detector", finders + loaded, patch.patch_detectors
        )
        yield _Reference((*table, "ensemble"), "detector", detectors, patch.ensemble)
        yield _Reference(table, "patch", study.patches, patch.starting_patches)
    for name, finder in study.patch_detectors.items():
        table = ("patch_detectors", name)
        yield _Reference((*table, "detector"), "detector", detectors, [finder.detector])
        yield _Reference((*table, "library"), "patch", [*patches, *PLAIN_LIBRARY], finder.library)
    for name, evaluation in study.evaluations.items():
        table = ("evaluations", name)
        yield _Reference((*table, "patches"), "patch", patches, evaluation.patches)
        yield _Reference((*table, "compare_with"), "patch", study.patches, [evaluation.compare_with])
        yield _Reference((*table, "detectors"), "detector", detectors, evaluation.detectors)
        yield _Reference((*table, "data"), "data set", study.data, evaluation.data)
        yield _Reference((*table, "patch_detectors"), "patch detector", finders, evaluation.patch_detectors)
