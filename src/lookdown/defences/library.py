"""The patches that a defence trains on: known ones, plain covers, and new attacks in each round."""

import itertools
from collections.abc import Sequence

from lookdown.attacks.settings import check_placement
from lookdown.defences.settings import Defence, Threat
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.controls import control
from lookdown.patches.paints import PAINTS
from lookdown.patches.patch import Patch

_COVERS = (*PAINTS, *["tarp", "random"] * 4)
"""A tarp is the cover that is easiest to come by, so it counts for several paints."""
_ENTRIES = 400


def threats_with_room(setup: EvaluationSetup, defence: Defence) -> list[Threat]:
    """Those of the defence's sizes that can be laid in the training scenes. `size` itself always can."""
    scenes = setup.part("train", defence.conditions).scenes
    threats = []
    for threat in defence.threats:
        try:
            check_placement(defence.attack(0, threat), scenes)
        except LookdownError:
            continue
        threats.append(threat)
    return threats or [defence.main_threat]


def plain_covers(setup: EvaluationSetup, threats: Sequence[Threat], seed: int) -> list[Patch]:
    """Every paint, a tarp and noise, at every size."""
    scenes = setup.part("train").scenes
    return [
        control(name, threat.placed, scenes, seed + number)
        for number, name in enumerate(_COVERS)
        for threat in threats
    ]


def known_patches(threats: Sequence[Threat]) -> list[Patch]:
    """Those that the threats bring with them."""
    return [
        Patch.load(each.file, kind="vehicle", size=each.size, aligned=each.aligned)
        for each in threats
        if each.file
    ]


def mixed(*groups: tuple[Sequence[Patch], float]) -> list[Patch]:
    """A library in which each group of patches has about its share of the draws, however few they are."""
    library: list[Patch] = []
    for patches, share in groups:
        count = max(round(share * _ENTRIES), len(patches))
        library += itertools.islice(itertools.cycle(patches), count)
    return library
