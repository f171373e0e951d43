"""Defences that leave the detector as it is and change what it sees: the guard, and smoothing."""

import itertools
from dataclasses import replace

from torch import nn

from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import STEALTH
from lookdown.defences.library import known_patches, mixed, plain_covers, threats_with_room
from lookdown.defences.patch_detector import DEFAULT_TRAINING, PatchDetectorTrainer
from lookdown.defences.settings import Defence
from lookdown.defences.storing import stored
from lookdown.defences.thresholds import best_clean_threshold
from lookdown.detectors.card import DetectorCard
from lookdown.detectors.defended.detector import Defended, filters_of
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RunFolder

_FIRST_PATCHES = 4
_GAMMAS = (0.5, 2.0)
"""The weights on stealth of each round's attacks."""
_COVERS_SHARE = 0.3
_PLAIN_SHARE = 0.3
_STEALTHY_SHARE = 0.4


def guarded(
    attacker: Attacker, setup: EvaluationSetup, maker: EvaluationSetup, defence: Defence
) -> OpenDetector:
    """Each round, the patch detector is retrained on the stealthy patches that got past the last one.

    Patches are made on `maker`, which is a stand-in if the detector gives no gradients.
    """
    threats = threats_with_room(setup, defence)
    covers = plain_covers(setup, threats, defence.seed)
    attacks = [
        defence.attack(number, threats[number % len(threats)])
        for number in range(max(_FIRST_PATCHES, len(threats)))
    ]
    files = [attacker.patch_file(maker, attack, "Making a plain patch") for attack in attacks]
    plain = known_patches(threats) + [Patch.load(file) for file in files]
    stealthy: list[Patch] = []

    def trained(training: Training) -> OpenDetector:
        library = mixed((covers, _COVERS_SHARE), (plain, _PLAIN_SHARE), (stealthy, _STEALTHY_SHARE))
        return PatchDetectorTrainer(attacker.run, setup, defence.conditions).trained(
            library, training, "the guard"
        )

    first = DEFAULT_TRAINING | {"steps": 2 * defence.steps, "seed": defence.seed}
    guard = trained(Training.model_validate(first))
    starts = itertools.cycle(zip(attacks, files, strict=True))
    for number in range(1, defence.rounds):
        title = f"Round {number + 1} of {defence.rounds}, attacking"
        for gamma in _GAMMAS:
            attack, file = next(starts)
            seed = attack.seed + number * len(attacks)
            attack = attack.model_copy(
                update=STEALTH | {"stealth_weight": gamma, "start": str(file), "seed": seed}
            )
            stealthy.append(
                Patch.load(attacker.patch_file(maker, attack, title, [PatchFinder(guard, setup)]))
            )
        guard = trained(Training(start=guard.source, steps=defence.steps, seed=defence.seed + number))

    assert isinstance(guard.model, Differentiable)
    alarm_threshold = PatchFinder(guard, setup).alarm_threshold(defence.conditions, defence.seed)
    masking = Masking(guard.model, alarm_threshold)
    return stored(
        attacker.run, setup, defence, setup.threshold, filter=masking, patch_architecture=guard.architecture
    )


def smoothed(run: RunFolder, setup: EvaluationSetup, defence: Defence) -> OpenDetector:
    """Smoothing changes every score, so the threshold is chosen again."""
    smoothing = Smoothing()
    threshold = setup.given_threshold
    if threshold is None:
        threshold = best_clean_threshold(behind(setup, smoothing))
    return stored(run, setup, defence, threshold, filter=smoothing)


def behind(setup: EvaluationSetup, filter: nn.Module) -> EvaluationSetup:
    """The same setup at the same threshold, with a filter in front of its detector."""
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
            guard = OpenDetector(f"the guard of {opened.name}", each.patch_detector, opened.device, card)
            return guard, each.threshold
    return None
