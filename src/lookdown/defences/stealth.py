"""A stealthy attack that brings its own patch detectors, and is judged by one that it never saw.

A patch that is optimised against one patch detector learns that network's blind spots, and another finds it
at once. Against several, it has to find a blind spot that they share, and stay far below their alarms.
"""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

from lookdown import progress
from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import PLAIN, Attack
from lookdown.defences.patch_detector import DEFAULT_TRAINING, PatchDetectorTrainer, share_found
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.opening import OpenDetector
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import control
from lookdown.patches.patch import Patch
from lookdown.results.stealth import StealthCheck

FIRST_ATTACKED = 2
"""How many patch detectors a stealthy attack starts against."""
_MOST_ATTEMPTS = 3
_LIBRARY_PATCHES = 4
_LIBRARY_STEPS_SHARE = 0.1
_RETRY_STEPS_SHARE = 0.3
_MARGIN_SHARE = 0.2
"""Of the attack's `stealth_margin`. A patch that stays just under one alarm sets the next one off."""


class StealthyPatch(NamedTuple):
    """A stealthy patch, with the patch detectors that it met."""

    patch: Patch
    check: StealthCheck
    attacked: list[OpenDetector]
    independent: OpenDetector


def make_stealthy(attacker: Attacker, setup: EvaluationSetup, attack: Attack) -> StealthyPatch:
    """If the independent patch detector finds the patch, it joins the attacked ones, and a new one judges."""
    plain_file = attacker.patch_file(setup, attack.plain_twin, "Making the patch without stealth")
    plain = Patch.load(plain_file)
    if attack.start == PLAIN:
        attack = attack.model_copy(update={"start": str(plain_file)})
    patch_detectors = starter_patch_detectors(attacker, setup, attack)
    retry_steps = math.ceil(_RETRY_STEPS_SHARE * attack.steps)
    attack = attack.model_copy(update={"stealth_margin": _MARGIN_SHARE * attack.stealth_margin})
    attacked = list(islice(patch_detectors, FIRST_ATTACKED))
    for attempt, independent in enumerate(patch_detectors, 1):
        finders = [PatchFinder(each, setup) for each in attacked]
        file = attacker.patch_file(setup, attack, f"Evading {len(finders)} patch detectors", finders)
        patch, judge = Patch.load(file), PatchFinder(independent, setup)
        check = StealthCheck(
            attacked=len(attacked),
            found=share_found(judge, patch, attack.conditions),
            plain_found=share_found(judge, plain, attack.conditions),
            lost=_share_lost(setup, patch, attack),
            plain_lost=_share_lost(setup, plain, attack),
        )
        if check.evades or not check.competent or attempt == _MOST_ATTEMPTS:
            break
        progress.say(f"An independent patch detector finds {check.found:.0%} of its copies. Trying again.")
        attacked.append(independent)
        harder = {"start": str(file), "stealth_weight": 2 * attack.stealth_weight, "steps": retry_steps}
        attack = attack.model_copy(update=harder)
    return StealthyPatch(patch, check, attacked, independent)


def starter_patch_detectors(
    attacker: Attacker, setup: EvaluationSetup, attack: Attack
) -> Iterator[OpenDetector]:
    """One patch detector after another, each from its own seed and with half of the attack's steps."""
    library = _starter_library(attacker, setup, attack)
    trainer = PatchDetectorTrainer(attacker.run, setup, attack.conditions)
    for number in count():
        budget = {"steps": math.ceil(attack.steps / 2), "seed": attack.seed + number}
        training = Training.model_validate(DEFAULT_TRAINING | budget)
        name = f"patch detector {number + 1}"
        yield trainer.competent(library, training, name)


def _starter_library(attacker: Attacker, setup: EvaluationSetup, attack: Attack) -> list[Patch]:
    """Random noise, and a few short attacks like this one that do not try to hide."""
    library = [control("random", attack.placed, setup.part("train").scenes, attack.seed)]
    steps = math.ceil(_LIBRARY_STEPS_SHARE * attack.steps)
    for number in range(1, _LIBRARY_PATCHES + 1):
        changes = {"steps": steps, "seed": attack.seed + number, "search": False}
        short = attack.plain_twin.model_copy(update=changes)
        file = attacker.patch_file(setup, short, f"Making plain patch {number} for the library")
        library.append(Patch.load(file))
    return library


def _share_lost(setup: EvaluationSetup, patch: Patch, attack: Attack) -> float:
    treatment = Treatment(patch, conditions=attack.conditions)
    return setup.score("validation", treatment, "Validating").scores.lost or 0
