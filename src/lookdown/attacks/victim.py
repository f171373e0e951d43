"""A detector as an attacker sees it: a fast frozen copy, its scenes, and its clean predictions."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.acceleration.graphs import Replayer
from lookdown.attacks.framing import Framing, Grid
from lookdown.detectors.copying import frozen_copy
from lookdown.detectors.defended.detector import Defended, filters_of, undefended
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.feeding import read_batch
from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.detectors.traits import traits_of
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.physics.conditions import Conditions
from lookdown.scenes.detections import Detections
from lookdown.scenes.imagery.cache import DECODED
from lookdown.scenes.scene import Scene, Window


class Alarm(NamedTuple):
    """A patch detector that a stealthy patch must evade, and the score at which it goes off."""

    opened: OpenDetector
    threshold: float


class WorkingCopy:
    """A frozen copy of a detector, tuned for speed unless that is turned off.

    With `input_px`, it resizes images to that side in place of its own.
    """

    def __init__(
        self, opened: OpenDetector, sample: Tensor, tuned: bool, input_px: int | None = None
    ) -> None:
        if not isinstance(opened.model, Differentiable):
            raise LookdownError(
                f"{opened.name} gives no gradients, so a patch cannot be optimised against it. "
                "`lookdown audit` makes patches on a stand-in and transfers them."
            )
        self._device = sample.device
        # A model that decodes its boxes in bfloat16 would have them rounded by several pixels.
        self._bfloat16 = tuned and fast_at_bfloat16(sample.device) and opened.traits.safe_in_bfloat16
        model = opened.model
        if input_px:
            model = frozen_copy(model)
            undefended(model).set_input_size((input_px, input_px))
        if tuned:
            from lookdown.acceleration.fast_copy import fast_copy

            self.model = fast_copy(model, sample, self._bfloat16)
        else:
            self.model = frozen_copy(model)
        self.guards = [each for each in filters_of(self.model) if isinstance(each, Masking)]
        self.unguarded = _without_guards(self.model)
        """What gradients are taken through. Once a guard has painted a patch out, the detector behind it
        gives the patch no gradient. So an attack works on the detector and on each guard side by side."""
        self._tuned = tuned
        self.traits = traits_of(self.model)

    def precision(self) -> AbstractContextManager:
        """The block in which the model is to be called."""
        return torch.autocast(self._device.type, torch.bfloat16, self._bfloat16)

    def gradient_within(self, images: Tensor, boxes: np.ndarray) -> AbstractContextManager:
        """A block in which the backward pass may skip all that cannot reach these boxes."""
        # On a GPU, the many small kernels would cost more than the skipped work.
        if not self._tuned or not images.is_cpu:
            return nullcontext()
        from lookdown.acceleration.windowed_backward import gradient_within

        return gradient_within(self.unguarded, images, boxes)


def _without_guards(model: Any) -> Any:
    if not isinstance(model, Defended):
        return model
    base = _without_guards(model.base)
    return base if isinstance(model.filter, Masking) else Defended(base, model.filter)


class Victim:
    """Shared by every attack on one detector and one set of scenes."""

    def __init__(self, setup: EvaluationSetup, tuned: bool = True) -> None:
        self.setup = setup
        self.tuned = tuned
        self.name = setup.opened.name
        self.device = setup.inference.device
        self.has_gradients = isinstance(setup.opened.model, Differentiable)
        self.checked_framings: dict[str, Framing | None] = {}
        """For each way of laying a patch, the packed windows that passed the check, if any did."""
        self.scenes_with_room: dict[str, dict[Scene, bool]] = defaultdict(dict)
        """For each way of laying a patch, whether each scene that was tried has room for it."""
        self.replayer = Replayer(self.device) if tuned and self.device.type == "cuda" else None
        """Replays the passes of an attack as CUDA graphs."""
        self._most_pixels = sys.maxsize
        self._copies: dict[tuple[OpenDetector, int | None], WorkingCopy] = {}
        self._clean: dict[Scene, Detections] = {}

    def detector(self, share: float = 1.0) -> WorkingCopy:
        """The copy that gradients are taken through. Raises if the detector gives none."""
        return self.copy_of(self.setup.opened, share)

    def copy_of(self, opened: OpenDetector, share: float = 1.0) -> WorkingCopy:
        """The working copy of the victim's own detector, or of a patch detector on its scenes.

        It sees images that have this `share` of a scene's side at the scale at which it sees the scenes.
        """
        input_px = None
        if share < 1 and opened.traits.input_px:
            input_px = round(share * opened.traits.input_px)
        if (opened, input_px) not in self._copies:
            scene = self.scenes("train", None)[0]
            sample = self.pixels([scene], [scene.window])
            self._copies[opened, input_px] = WorkingCopy(opened, sample, self.tuned, input_px)
        return self._copies[opened, input_px]

    def scenes(self, part: str, conditions: Conditions | None) -> list[Scene]:
        """Those with a target, at the conditions' range. In the others there is nothing to hide."""
        return [scene for scene in self.setup.part(part, conditions).scenes if len(scene.truth)]

    def pixels(self, scenes: Sequence[Scene], windows: Sequence[Window]) -> Tensor:
        """A window of each scene, as a batch on the device."""
        with DECODED.keeping_all():
            return read_batch(scenes, windows, self.device)

    @torch.no_grad()
    def predict(self, images: Tensor, share: float = 1.0) -> list[Detections]:
        """In the data's labels, from the working copy if there can be one. No reported figure uses this."""
        matched = self.setup.detector
        if not self.has_gradients:
            return matched.predict(images)
        working = self.detector(share)
        with working.precision():
            return matched.with_model(working.model).predict(images)

    def clean_predictions(self, scene: Scene) -> Detections:
        """What the unchanged detector is sure of in a bare scene, in its own labels."""
        if scene not in self._clean:
            with torch.no_grad():
                (found,) = self.setup.opened.model.predict(self.pixels([scene], [scene.window]))
            self._clean[scene] = found.above(self.setup.threshold)
        return self._clean[scene]

    def images_a_pass(self, grid: Grid) -> int:
        """How many images of this grid go through the detector together."""
        inference, width, height = self.setup.inference, grid.width, grid.height
        detector = self.detector(grid.share).model if grid.share < 1 else self.setup.detector
        room = inference.room_for(detector, Window(0, 0, width, height), slack=2)
        return min(room, inference.batch or room, max(self._most_pixels // (width * height), 1))

    def limit_passes(self, images: int, width: int, height: int) -> None:
        """For a device that has run out of memory: no later pass has more pixels than these images."""
        self._most_pixels = images * width * height
