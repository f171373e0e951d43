"""Adversarial fine-tuning: rounds of attacking the detector, and training it on what worked."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookdown.attacks.job import Attacker
from lookdown.defences.pasting import Pasting, usual_diagonal
from lookdown.defences.settings import Defence
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.inference import detect_shared
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.training import fit
from lookdown.detectors.tuning import tunable_copy
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.metrics.outcomes import best_threshold
from lookdown.patches.controls import SOLIDS, control
from lookdown.patches.patch import Patch
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.keys import key_of
from lookdown.scenes.detections import Detections, ious
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

# An attacker is free to bring a larger patch than the one that was asked about.
_SCALE_RANGE = (0.75, 1.45)
_ATTACK_SCALES = (1.0, 1.3)
_PATCHED_SHARE = 0.55
_LATEST_WEIGHT = 6
_PROGRESS_IMAGES = 16


def fine_tuned(attacker: Attacker, setup: EvaluationSetup, defence: Defence) -> OpenDetector:
    scenes = setup.part("train").scenes
    covers = [
        control(name, defence.attack(0).placed, scenes, defence.seed) for name in (*SOLIDS, "random", "tarp")
    ]
    training = _Rounds(setup, defence)
    current = setup
    earlier: list[Patch] = []
    for number in range(defence.rounds):
        title = f"Round {number + 1} of {defence.rounds}"
        attacks = [
            defence.attack(2 * number + n, scale_range=(scale, scale))
            for n, scale in enumerate(_ATTACK_SCALES)
        ]
        latest = [
            Patch.load(attacker.patch_file(current, attack, f"{title}, attacking")) for attack in attacks
        ]
        library = covers + earlier + latest * max(_LATEST_WEIGHT, len(earlier) // 2)
        current = setup.with_detector(training.run(attacker, current.opened, library, number, title))
        earlier += latest
    return current.opened


class _Rounds:
    def __init__(self, setup: EvaluationSetup, defence: Defence) -> None:
        self.setup, self.defence = setup, defence
        self._scenes: dict[str, list[Scene]] = {}

    def run(
        self, attacker: Attacker, current: OpenDetector, library: Sequence[Patch], number: int, title: str
    ) -> OpenDetector:
        setup, defence, device = self.setup, self.defence, self.setup.inference.device
        train, validation = setup.part("train"), setup.part("validation")
        # Prints and pasted patches look different, and a defence against one should not fall to the other.
        views = [defence.conditions, defence.conditions, None] if defence.conditions else [None]
        pasting = Pasting(library, *usual_diagonal(train.scenes), views, _PATCHED_SHARE, _SCALE_RANGE, False)

        last = number + 1 == defence.rounds
        given = setup.given_threshold if last else None

        def work(folder: Path) -> None:
            tunable, checkpoint = tunable_copy(current), Checkpoint(folder / "checkpoint")
            recipe = tunable.recipe(train.scenes, defence.steps, setup.inference.tile_px)
            rate = recipe.rate * (1 - number / defence.rounds)
            recipe = recipe.model_copy(update={"rate": rate, "validations": 1})
            watched = Selection.of(self._in_own_labels("validation"), _PROGRESS_IMAGES).scenes
            seed = defence.seed * defence.rounds + number
            fit(
                tunable.model,
                self._in_own_labels("train"),
                watched,
                recipe,
                seed,
                device,
                checkpoint,
                pasting,
                attacker.tuned,
            )
            threshold = setup.threshold
            if last and given is None:
                matched = setup.with_detector(replace(current, model=tunable.model)).detector
                threshold = best_threshold(
                    validation.scenes, list(detect_shared(matched, validation.scenes, setup.inference))
                )
            seen, facts = train.marks() + validation.marks(), defence.model_dump(mode="json")
            save_defended(
                folder, setup.opened, tuned=tunable.model, threshold=threshold, seen=seen, defence=facts
            )
            checkpoint.discard()

        key = key_of(
            setup.key,
            current.key,
            train.key,
            validation.key,
            pasting.key,
            defence,
            number,
            given,
            attacker.tuned,
        )
        return open_detector(attacker.run.step("harden", key, f"{title}, training", work).folder, device)

    def _in_own_labels(self, part: str) -> list[Scene]:
        """Where the data says less than the model knows, the model's own answers fill in, lest it forget."""
        if part not in self._scenes:
            setup, scenes = self.setup, self.setup.part(part).scenes
            # At the camera's range as well as the imagery's own, where the two differ.
            scenes = list(
                dict.fromkeys(scenes + setup.filmed(setup.part(part), self.defence.conditions).scenes)
            )
            one_to_one = sorted(setup.detector.labels) == list(range(len(setup.detector.labels)))
            answers = (
                [Detections.empty()] * len(scenes)
                if one_to_one
                else detect_shared(setup.opened.model, scenes, setup.inference)
            )
            self._scenes[part] = [self._relabelled(*pair) for pair in zip(scenes, answers, strict=True)]
        return self._scenes[part]

    def _relabelled(self, scene: Scene, found: Detections) -> Scene:
        stands_for, truth = self.setup.detector.labels, scene.truth
        labels = (truth.labels[:, None] == stands_for).argmax(1)
        votes = (
            (ious(truth.boxes, found.boxes) > 0.3)
            * (truth.labels[:, None] == stands_for[found.labels])
            * found.scores
        )
        if len(found):
            labels = np.where(votes.any(1), found.labels[votes.argmax(1)], labels)
        others = found[stands_for[found.labels] < 0].above(self.setup.threshold)
        return replace(scene, truth=Detections.join([replace(truth, labels=labels), others]))
