"""The detector as an attacker sees it: a fast frozen copy, training scenes, and its clean predictions."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from lookdown.attacks.settings import Attack
from lookdown.detectors.defended.detector import undefended
from lookdown.detectors.fast_copy import fast_copy, frozen_copy
from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.formation.parameters import Parameters
from lookdown.patches.placement import Poses
from lookdown.runs.devices import to_device
from lookdown.scenes.chipping import crop, window_around
from lookdown.scenes.detections import Detections
from lookdown.scenes.imagery.cache import DECODED
from lookdown.scenes.scene import Scene, Window
from lookdown.scenes.selection import Selection


class Watcher(NamedTuple):
    """A patch detector that a stealthy attack must evade."""

    opened: OpenDetector
    alarm_threshold: float


class Sample(NamedTuple):
    """One image of a step, with everything in its own coordinates."""

    view: Scene
    parameters: Parameters
    clean: Detections
    rng: np.random.Generator

    @property
    def poses(self) -> Poses:
        """Where the patch's copies lie in the view."""
        return self.parameters.poses()


def _with_gradients(patch_detector: OpenDetector) -> Differentiable:
    if not isinstance(patch_detector.model, Differentiable):
        raise LookdownError(
            f"The patch detector {patch_detector.name} gives no gradients, so it cannot be attacked."
        )
    return patch_detector.model


class Victim:
    """Shared by every attack on one detector and one set of scenes."""

    def __init__(self, setup: EvaluationSetup, tuned: bool = True) -> None:
        detector, self.name, self.device = setup.detector, setup.opened.name, setup.inference.device
        if not isinstance(detector.model, Differentiable):
            raise LookdownError(
                f"{self.name} gives no gradients, so a patch cannot be optimised on it. "
                "`lookdown audit` makes patches on a stand-in and transfers them."
            )
        self._setup, self.counted, self._context_px = setup, detector.counted, detector.context_px
        self.seen, self.synthetic = setup.part("train").footprint(), setup.data.synthetic
        # Without a vehicle there is nothing to hide, and nothing for the losses to be wrong about.
        self._selection = Selection.of([scene for scene in setup.part("train").scenes if len(scene.truth)])
        self._bfloat16 = tuned and fast_at_bfloat16(self.device)
        first = self.pixels(self._selection.scenes[:1])
        self.model = (
            fast_copy(detector.model, first, self._halved(detector.model))
            if tuned
            else frozen_copy(detector.model)
        )
        self._clean: dict[Scene, Detections] = {}
        self.patch_detectors: list[tuple[Differentiable, float]] = []

    def watched_by(self, patch_detectors: Sequence[Watcher]) -> "Victim":
        """The same victim, with patch detectors for a stealthy attack to evade."""
        twin, sample = copy.copy(self), self.pixels(self._selection.scenes[:1])
        twin.patch_detectors = [
            (fast_copy(_with_gradients(each), sample, self._halved(each.model)), alarm)
            for each, alarm in patch_detectors
        ]
        return twin

    def scenes_for(self, attack: Attack) -> list[Scene]:
        """At the attack's range."""
        return self._setup.filmed(self._selection, attack.conditions).scenes

    def precision(self, model: object) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16, self._halved(model))

    def _halved(self, model: object) -> bool:
        """A model that decodes its boxes in bfloat16 would have them rounded by several pixels."""
        return self._bfloat16 and getattr(undefended(model), "safe_in_bfloat16", False)

    def pixels(self, views: Sequence[Scene]) -> torch.Tensor:
        with DECODED.keeping_all():
            return to_device(np.stack([view.read() for view in views]), self.device)

    def images_a_pass(self, attack: Attack, view: Scene) -> int:
        """Most detectors divide their losses by a count over the batch, which ties its images together."""
        if attack.detector_loss_weight and not getattr(self.model, "losses_by_image", False):
            return 1
        room = self._setup.inference.room_for(self._setup.detector, view.window, 2)
        return min(room, self._setup.inference.batch or room)

    def draw(self, attack: Attack, rng: np.random.Generator) -> Sample:
        scenes = self.scenes_for(attack)
        first = int(rng.integers(len(scenes)))
        for offset in range(len(scenes)):
            scene = scenes[(first + offset) % len(scenes)]
            clean = self._clean_predictions(scene) if attack.detector_loss_weight else Detections.empty()
            parameters = attack.formation.sample([scene], rng)
            poses = parameters.poses()
            if len(poses.angles) and (len(clean) or not attack.detector_loss_weight):
                window = self._window(attack, scene, poses, rng)
                cropped = crop(replace(scene, truth=clean), window).truth if len(clean) else clean
                return Sample(crop(scene, window), parameters.within([window]), cropped, rng)
        raise LookdownError(
            f"{self.name} finds nothing in the training scenes at a score of {self._setup.threshold:g}, "
            "so it has no clean predictions to attack. Check that it suits the imagery, or lower --threshold."
        )

    def _clean_predictions(self, scene: Scene) -> Detections:
        if scene not in self._clean:
            with torch.no_grad():
                (found,) = self._setup.detector.model.predict(self.pixels([scene]))
            self._clean[scene] = found.above(self._setup.threshold)
        return self._clean[scene]

    def _window(self, attack: Attack, scene: Scene, poses: Poses, rng: np.random.Generator) -> Window:
        """The part of the scene that the patch can affect.

        Only for our own small models. A crop would change the scale for a detector that resizes its input.
        """
        if self._context_px is None:
            return scene.window
        if attack.placement != "scene":
            side = int(max(self._context_px, 2 * poses.sizes.max()))
            x, y = poses.centres[rng.integers(len(poses.centres))] + rng.uniform(-8, 8, 2)
            return window_around(scene, x, y, side)
        # From a multiple of the model's stride, so that the patch meets its grid as in the whole scene.
        x0, y0 = ((poses.boxes[0, :2] - self._context_px).clip(min=0) // 16 * 16).astype(int).tolist()
        x1, y1 = (
            np.minimum(poses.boxes[0, 2:] + self._context_px, (scene.width, scene.height))
            .astype(int)
            .tolist()
        )
        return Window(x0, y0, x1 - x0, y1 - y0)
