"""Defences that leave the detector as it is and change what it sees: the guard, and smoothing."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import STEALTH
from lookdown.defences.patch_detector import DEFAULT_TRAINING, train_patch_detector
from lookdown.defences.settings import Defence
from lookdown.detectors.card import DetectorCard
from lookdown.detectors.defended.detector import Defended, filters_of
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.metrics.outcomes import best_threshold
from lookdown.patches.controls import SOLIDS, control
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of

_FIRST_PATCHES = 3
_GAMMAS = (0.5, 2.0)
_STEALTHY_WEIGHT = 3


def guarded(
    attacker: Attacker, setup: EvaluationSetup, maker: EvaluationSetup, defence: Defence
) -> OpenDetector:
    """Each round, the patch detector is retrained on the stealthy patches that got past the last one.

    Patches are made on `maker`, which is a stand-in if the detector gives no gradients.
    """
    placed, scenes = defence.attack(0).placed, setup.part("train").scenes
    library = [control(name, placed, scenes, defence.seed) for name in (*SOLIDS, "random")]
    plain = [
        attacker.patch_file(maker, defence.attack(n), "Making a plain patch") for n in range(_FIRST_PATCHES)
    ]
    library += map(Patch.load, plain)
    training = Training.model_validate(DEFAULT_TRAINING | {"steps": 2 * defence.steps, "seed": defence.seed})
    guard = train_patch_detector(attacker.run, setup, library, training, defence.conditions, "the guard")
    for number in range(1, defence.rounds):
        title = f"Round {number + 1} of {defence.rounds}"
        for n, gamma in enumerate(_GAMMAS, len(_GAMMAS) * number):
            stealth = STEALTH | {"stealth_weight": gamma, "start": str(plain[n % len(plain)])}
            attack, finder = defence.attack(_FIRST_PATCHES + n, **stealth), PatchFinder(guard, setup)
            stealthy = Patch.load(attacker.patch_file(maker, attack, f"{title}, attacking", [finder]))
            library += [stealthy] * _STEALTHY_WEIGHT
        training = Training(start=guard.source, steps=defence.steps, seed=defence.seed + number)
        guard = train_patch_detector(attacker.run, setup, library, training, defence.conditions, "the guard")
    model: Any = guard.model
    masking = Masking(model, PatchFinder(guard, setup).alarm_threshold(defence.conditions, defence.seed))
    return _stored(attacker.run, setup, defence, masking, setup.threshold, guard)


def smoothed(run: RunFolder, setup: EvaluationSetup, defence: Defence) -> OpenDetector:
    """Smoothing changes every score, so the threshold is chosen again."""
    smoothing, validation, threshold = Smoothing(), setup.part("validation"), setup.given_threshold
    if threshold is None:
        found = behind(setup, smoothing).observe(validation, title="Choosing the score threshold")
        threshold = best_threshold(validation.scenes, found)
    return _stored(run, setup, defence, smoothing, threshold)


def behind(setup: EvaluationSetup, filter: nn.Module) -> EvaluationSetup:
    opened = setup.opened
    defended = OpenDetector(
        f"{opened.name}, defended", Defended(opened.model, filter), opened.device, base=opened
    )
    return replace(setup.with_detector(defended), given_threshold=setup.threshold)


def guard_of(opened: OpenDetector) -> tuple[OpenDetector, float] | None:
    """A guarded detector's patch detector, and the score at which it raises the alarm."""
    for each in filters_of(opened.model):
        if isinstance(each, Masking):
            card = DetectorCard(threshold=each.threshold)
            return OpenDetector(
                f"the guard of {opened.name}", each.patch_detector, opened.device, card
            ), each.threshold
    return None


def _stored(
    run: RunFolder,
    setup: EvaluationSetup,
    defence: Defence,
    filter: nn.Module,
    threshold: float,
    guard: OpenDetector | None = None,
) -> OpenDetector:
    seen = setup.part("validation").marks() + (setup.part("train").marks() if guard else [])
    facts: dict[str, Any] = {"threshold": threshold, "seen": seen, "defence": defence.model_dump(mode="json")}

    def work(folder: Path) -> None:
        save_defended(
            folder,
            setup.opened,
            filter=filter,
            patch_architecture=guard.architecture if guard else None,
            **facts,
        )

    step = run.step(
        "harden", key_of(setup.key, guard and guard.key, filter.settings, facts), "Store the defence", work
    )
    return open_detector(step.folder, setup.inference.device)
