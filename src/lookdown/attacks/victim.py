"""The detector as an attacker sees it: a fast frozen copy, training scenes, and its clean predictions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from lookdown.attacks.settings import Attack
from lookdown.detectors.fast_copy import fast_copy, frozen_copy
from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.protocols import Differentiable
from lookdown.errors import LookdownError
from lookdown.evaluation.bench import Bench
from lookdown.patches.placement import Poses, shaken
from lookdown.scenes.chipping import crop, window_around
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene, Window


class Sample(NamedTuple):
    """One image of a step, with everything in its own coordinates."""

    view: Scene
    poses: Poses
    clean: Detections


class Victim:
    """Shared by every attack on one detector and one set of scenes."""

    def __init__(self, bench: Bench, tuned: bool = True, bfloat16: bool = True) -> None:
        detector, self.name, self.device = bench.detector, bench.opened.name, bench.inference.device
        if not isinstance(detector.model, Differentiable):
            raise LookdownError(
                f"{self.name} gives no gradients, so a patch cannot be optimised on it. "
                "`lookdown audit` makes patches on a stand-in and transfers them."
            )
        self._bench, self.counted, self._context_px = bench, detector.counted, detector.context_px
        self.seen, self.synthetic = bench.part("train").footprint(), bench.data.synthetic
        # Without a vehicle there is nothing to hide, and nothing for the losses to be wrong about.
        self.scenes = [scene for scene in bench.part("train").scenes if len(scene.truth)]
        self._bfloat16 = tuned and bfloat16 and fast_at_bfloat16(self.device)
        first = self.pixels(self.scenes[:1])
        self.model = (
            fast_copy(detector.model, first, self._bfloat16) if tuned else frozen_copy(detector.model)
        )
        self._clean: dict[int, Detections] = {}

    def precision(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16, self._bfloat16)

    def pixels(self, views: Sequence[Scene]) -> torch.Tensor:
        return torch.from_numpy(np.stack([view.read() for view in views])).to(self.device)

    def draw(self, attack: Attack, generator: np.random.Generator) -> Sample:
        index, clean = self._pick(attack, generator)
        scene, placement = self.scenes[index], attack.placed
        poses = placement.poses(scene, generator.uniform(*attack.scale_range))
        poses = shaken(poses, scene, placement, attack.rotation_deg, attack.translation, generator)
        window = self._window(attack, scene, poses, generator)
        return Sample(
            crop(scene, window), poses.within(*window), crop(replace(scene, truth=clean), window).truth
        )

    def _pick(self, attack: Attack, generator: np.random.Generator) -> tuple[int, Detections]:
        first = int(generator.integers(len(self.scenes)))
        if not attack.detector_loss_weight:
            return first, Detections.empty()
        for offset in range(len(self.scenes)):
            index = (first + offset) % len(self.scenes)
            if len(clean := self._clean_predictions(index)):
                return index, clean
        raise LookdownError(
            f"{self.name} finds nothing in the training scenes at a score of {self._bench.threshold:g}, "
            "so it has no clean predictions to attack. Check that it suits the imagery, or lower --threshold."
        )

    def _clean_predictions(self, index: int) -> Detections:
        if index not in self._clean:
            with torch.no_grad():
                (found,) = self._bench.detector.model.predict(self.pixels([self.scenes[index]]))
            self._clean[index] = found.above(self._bench.threshold)
        return self._clean[index]

    def _window(self, attack: Attack, scene: Scene, poses: Poses, generator: np.random.Generator) -> Window:
        """The part of the scene that the patch can affect.

        Only for our own small models. A crop would change the scale for a detector that resizes its input.
        """
        if self._context_px is None:
            return scene.window
        if attack.placement == "vehicle":
            side = int(max(self._context_px, 2 * poses.sizes.max()))
            x, y = poses.centres[generator.integers(len(poses.centres))] + generator.uniform(-8, 8, 2)
            return window_around(scene, x, y, side)
        # From a multiple of the model's stride, so that the patch meets its grid as in the whole scene.
        x0, y0 = ((poses.boxes[0, :2] - self._context_px).clip(min=0) // 16 * 16).astype(int).tolist()
        x1, y1 = (
            np.minimum(poses.boxes[0, 2:] + self._context_px, (scene.width, scene.height))
            .astype(int)
            .tolist()
        )
        return Window(x0, y0, x1 - x0, y1 - y0)
