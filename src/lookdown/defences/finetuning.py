"""Adversarial fine-tuning: rounds of attacking the detector, and training it on what worked."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import NOISE
from lookdown.defences.library import known_patches, mixed, plain_covers, threats_with_room
from lookdown.defences.own_labels import in_own_labels
from lookdown.defences.pasting import Pasting, UsualTarget, views_of
from lookdown.defences.settings import Defence, Threat
from lookdown.defences.storing import marks_seen, stored
from lookdown.defences.thresholds import threshold_as_strict
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.opening import OpenDetector, open_defence_of
from lookdown.detectors.training import fit
from lookdown.detectors.tuning import tunable_copy
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.paints import PAINTS
from lookdown.patches.patch import Patch
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.keys import key_of
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_COVERS_SHARE = 0.3
_EARLIER_SHARE = 0.3
_LATEST_SHARE = 0.4
_PATCHED_SHARE = 0.5
"""Of the targets in a batch. If most carry a patch, the detector grows less sure of bare ones."""
_PROGRESS_IMAGES = 16


def fine_tuned(attacker: Attacker, setup: EvaluationSetup, defence: Defence) -> OpenDetector:
    """The setup's detector after all the rounds, with a threshold as strict as the one that it had."""
    tuning = _FineTuning(attacker, setup, defence)
    threats = threats_with_room(setup, defence)
    covers = plain_covers(setup, threats, defence.seed)
    earlier = known_patches(threats)
    # Each round attacks at the size that the defence is meant for. The others take turns, the largest first.
    main = defence.main_threat if defence.main_threat in threats else threats[-1]
    others = itertools.cycle([each for each in reversed(threats) if each != main] or [main])
    current = setup
    for number in range(defence.rounds):
        title = f"Round {number + 1} of {defence.rounds}"
        # Known patches were made on the detector as it is at first, and with more effort.
        attacked = [] if number == 0 and earlier else [main, next(others)]
        latest = [tuning.attack(current, threat, title) for threat in attacked] or earlier
        library = mixed((covers, _COVERS_SHARE), (earlier, _EARLIER_SHARE), (latest, _LATEST_SHARE))
        current = setup.with_detector(tuning.train(current.opened, library, number, title))
        earlier = list(dict.fromkeys([*earlier, *latest]))

    threshold = setup.given_threshold
    if threshold is None:
        threshold = threshold_as_strict(setup, current, defence)
    return stored(attacker.run, setup, defence, threshold, tuned=tunable_copy(current.opened).model)


class _FineTuning:
    """The two halves of a round, each of which is a step of the run."""

    def __init__(self, attacker: Attacker, setup: EvaluationSetup, defence: Defence) -> None:
        self._attacker = attacker
        self._setup = setup
        self._defence = defence
        self._target = UsualTarget.of(setup.part("train").scenes)
        self._attack_numbers = itertools.count()

    def attack(self, current: EvaluationSetup, threat: Threat, title: str) -> Patch:
        """Each starts from another paint or from noise, so that they find different weaknesses."""
        number = next(self._attack_numbers)
        rng = np.random.default_rng((self._defence.seed, number))
        start = NOISE if rng.random() < 0.5 else str(rng.choice(list(PAINTS)))
        attack = self._defence.attack(number, threat, start)
        return Patch.load(self._attacker.patch_file(current, attack, f"{title}, attacking at {threat.size}"))

    def train(self, current: OpenDetector, library: Sequence[Patch], number: int, title: str) -> OpenDetector:
        """`current` after one more round of training, with the library's patches on its batches."""
        setup, defence, tuned = self._setup, self._defence, self._attacker.tuned
        pasting = Pasting(library, self._target, views_of(defence.conditions), patched_share=_PATCHED_SHARE)

        def work(folder: Path) -> None:
            tunable = tunable_copy(current)
            recipe = tunable.recipe(setup.part("train").scenes, defence.steps, setup.inference.tile_px)
            rate = recipe.rate * (1 - number / defence.rounds)
            checkpoint = Checkpoint(folder / "checkpoint")
            fit(
                tunable.model,
                pasting.prepared(self._train_scenes),
                self._watched_scenes,
                recipe.model_copy(update={"rate": rate, "validations": 1}),
                defence.seed * defence.rounds + number,
                setup.inference.device,
                checkpoint,
                pasting,
                tuned,
            )
            seen = marks_seen(setup, defence)
            save_defended(folder, setup.opened, tuned=tunable.model, threshold=setup.threshold, seen=seen)
            checkpoint.discard()

        scenes = setup.part("train").key, setup.part("validation").key
        schedule = defence.rounds, defence.steps, defence.seed, number
        key = key_of(setup.key, setup.threshold, current.key, scenes, pasting.key, schedule, tuned)
        step = self._attacker.run.step("harden", key, f"{title}, training", work)
        return open_defence_of(setup.opened, step.folder)

    @cached_property
    def _train_scenes(self) -> list[Scene]:
        """At the camera's range as well as the imagery's own, where the two differ."""
        setup = self._setup
        scenes = setup.part("train").scenes + setup.part("train", self._defence.conditions).scenes
        return in_own_labels(setup, list(dict.fromkeys(scenes)))

    @cached_property
    def _watched_scenes(self) -> list[Scene]:
        """A few validation scenes, whose clean mAP is shown as progress."""
        few = Selection.of(self._setup.part("validation").scenes, _PROGRESS_IMAGES)
        return in_own_labels(self._setup, few.scenes)
