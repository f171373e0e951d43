"""Names in a study that refer to nothing, or round in a circle."""

from collections.abc import Collection, Iterator
from graphlib import CycleError

from lookdown.studies.schema import PATCH_START, PLAIN_LIBRARY, Study
from lookdown.validation import Place, nearest

Reference = tuple[Place, str, Collection[str], Collection[str | None] | None]
"""Where it stands, the kind of thing, the names that it may use, and those that it does."""


def dangling(study: Study) -> Iterator[tuple[Place, str]]:
    for place, kind, known, names in _references(study):
        for name in filter(None, names or ()):
            if name not in known:
                yield place, f"The study has no {kind} {name}. {nearest(name, known)}"


def _references(study: Study) -> Iterator[Reference]:
    patches = [*dict.fromkeys(patch.group for patch in study.patches.values()), *study.patches]
    guarded = [
        name for name, entry in study.detectors.items() if entry.harden and entry.harden.kind == "guard"
    ]
    loaded = [name for name, entry in study.detectors.items() if entry.load]
    finders, earlier = [*study.patch_detectors, *guarded], list[str]()
    for name, entry in study.detectors.items():
        yield ("detectors", name, "data"), "data set", study.data, [entry.data]
        yield ("detectors", name, "stand_in"), "detector", study.detectors, [entry.stand_in]
        yield (
            ("detectors", name, "harden"),
            "earlier detector",
            earlier,
            [entry.harden.of if entry.harden else None],
        )
        earlier = [*earlier, name]
    for name, patch in study.patches.items():
        starts = [each for each in patch.starts or [patch.start] if each.startswith(PATCH_START)]
        yield ("patches", name, "detector"), "detector", study.detectors, [patch.detector]
        yield ("patches", name, "patch_detectors"), "patch detector", finders + loaded, patch.patch_detectors
        yield ("patches", name), "patch", study.patches, [each.removeprefix(PATCH_START) for each in starts]
    for name, finder in study.patch_detectors.items():
        yield ("patch_detectors", name, "detector"), "detector", study.detectors, [finder.detector]
        yield ("patch_detectors", name, "library"), "patch", [*patches, *PLAIN_LIBRARY], finder.library
    for name, evaluation in study.evaluations.items():
        yield ("evaluations", name, "patches"), "patch", patches, evaluation.patches
        yield ("evaluations", name, "compare_with"), "patch", study.patches, [evaluation.compare_with]
        yield ("evaluations", name, "detectors"), "detector", study.detectors, evaluation.detectors
        yield ("evaluations", name, "data"), "data set", study.data, evaluation.data
        yield ("evaluations", name, "patch_detectors"), "patch detector", finders, evaluation.patch_detectors


def circular(study: Study) -> list[tuple[Place, str]]:
    try:
        study.making_order()
    except CycleError as error:
        circle = error.args[1]
        return [
            (
                circle[0],
                f"These each need the next to be made first: {', '.join(n for _, n in reversed(circle))}.",
            )
        ]
    return []
