"""A copy of a detector that the training loop can fine-tune. The original is not touched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import nn

from lookdown.detectors.adapters.darknet import DarknetDetector
from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.adapters.ultralytics import YoloDetector
from lookdown.detectors.adapters.ultralytics.rt_detr import RtDetrDetector
from lookdown.detectors.copying import frozen_copy
from lookdown.detectors.defended.detector import undefended
from lookdown.detectors.inference import Inference
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.models.yolt import Yolt
from lookdown.detectors.opened import OpenDetector
from lookdown.detectors.training import Recipe
from lookdown.errors import LookdownError
from lookdown.scenes.scene import Scene


class Optimisation(NamedTuple):
    """The part of a recipe that depends on the kind of detector."""

    optimiser: Literal["sgd", "adamw"]
    rate: float
    weight_decay: float
    images: int
    """How many go through the network in each step."""
    mosaic: bool = False
    """Whether an image may be several crops side by side, which shows the network far more targets."""


_FOR_OUR_SMALL_MODELS = Optimisation("adamw", rate=0.0007, weight_decay=0.05, images=3, mosaic=True)
_BY_KIND = {
    Yolt: Optimisation("adamw", rate=0.0003, weight_decay=0.05, images=8),
    TorchvisionDetector: Optimisation("sgd", rate=0.001, weight_decay=0.0005, images=2),
    YoloDetector: Optimisation("adamw", rate=0.0004, weight_decay=0.0005, images=3, mosaic=True),
    RtDetrDetector: Optimisation("adamw", rate=0.00001, weight_decay=0.0001, images=4),
    DarknetDetector: Optimisation("adamw", rate=0.0001, weight_decay=0.0005, images=8),
}
_MOST_CROPS_ACROSS = 3
_CROP_OVER_TARGET = 2
"""The least side of a crop in a mosaic, over the diagonal of a typical target."""


@dataclass(frozen=True)
class Tunable:
    """A detector's copy, with the settings that its kind is fine-tuned with."""

    model: Any
    """A Differentiable module for `fit`. Its targets carry its own label numbers."""
    crop_px: int | None
    """The crops that one of our small models was trained on. None for a detector that resizes its input."""
    optimisation: Optimisation

    def recipe(self, scenes: Sequence[Scene], steps: int, tile_px: int | None = None) -> Recipe:
        """Cuts crops so that targets reach the network at the deployed scale. `tile_px` is `--tile`."""
        crops_across = _MOST_CROPS_ACROSS if self.optimisation.mosaic else 1
        crop_px = self.crop_px
        if crop_px is None:
            side_px = self._deployed_side(scenes, tile_px)
            target_px = np.median(np.concatenate([scene.truth.diagonals for scene in scenes]))
            crops_across = int(np.clip(side_px // (_CROP_OVER_TARGET * target_px), 1, crops_across))
            crop_px = round(side_px / crops_across)
        return Recipe(
            optimiser=self.optimisation.optimiser,
            rate=self.optimisation.rate,
            weight_decay=self.optimisation.weight_decay,
            batch=self.optimisation.images * crops_across**2,
            steps=steps,
            validations=min(math.ceil(steps / 100), 4),
            crop_px=crop_px,
            augment=True,
            mosaic=crops_across > 1,
        )

    def _deployed_side(self, scenes: Sequence[Scene], tile_px: int | None) -> int:
        """The side of a crop that is resized as the scenes are."""
        inference = Inference(torch.device("cpu"), tile_px=tile_px).settled(self.model, scenes)
        limit = inference.tile_px or math.inf
        detector = undefended(self.model)
        sides = [
            _square_side(detector, min(scene.width, limit), min(scene.height, limit)) for scene in scenes
        ]
        return round(float(np.median(sides)))


def _square_side(detector: Any, width: float, height: float) -> float:
    """The square that this detector scales by as much as it does an image of that size."""
    if isinstance(detector, TorchvisionDetector):
        transform = detector.model.transform
        if transform.fixed_size is None:
            return max(min(width, height), max(width, height) * transform.min_size[-1] / transform.max_size)
    elif isinstance(detector, YoloDetector) or (
        isinstance(detector, DarknetDetector) and detector.network.letterboxed
    ):
        return max(width, height)
    return math.sqrt(width * height)


def tunable_copy(opened: OpenDetector) -> Tunable:
    """A copy to fine-tune. Of a defended detector, what lies behind the filter is tuned."""
    architecture = opened.architecture
    kind = type(undefended(opened.model))
    if architecture and architecture.model != "faster-rcnn":
        model = frozen_copy(opened.model)
        _unfreeze_as_in_training(undefended(model), architecture)
        _keep_statistics(model)
        return Tunable(model, architecture.crop_px, _BY_KIND.get(kind, _FOR_OUR_SMALL_MODELS))
    if kind not in _BY_KIND:
        raise LookdownError(
            f"{opened.name} cannot be fine-tuned: that covers lookdown's own models, torchvision's, "
            "Ultralytics' and Darknet's. Use --defence guard, which works with any detector."
        )
    model = frozen_copy(opened.model)
    undefended(model).requires_grad_(True)
    _keep_statistics(model)
    return Tunable(model, None, _BY_KIND[kind])


def _unfreeze_as_in_training(model: nn.Module, architecture: Architecture) -> None:
    with torch.random.fork_rng(devices=[]):
        fresh = architecture.build()
    for weight, twin in zip(model.parameters(), fresh.parameters(), strict=True):
        weight.requires_grad_(twin.requires_grad)


def _keep_statistics(model: nn.Module) -> None:
    """Batches that are full of patches would spoil the batch norms' statistics for clean images."""
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.register_forward_pre_hook(_use_running_statistics)


def _use_running_statistics(norm: nn.Module, _: Any) -> None:
    norm.eval()
