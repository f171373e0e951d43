"""Training batches: random crops, mostly around targets, flipped, rescaled and recoloured."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.scenes.chipping import targets_in, window_around
from lookdown.scenes.detections import Detections
from lookdown.scenes.footprints import footprints_of
from lookdown.scenes.scene import Scene

_BACKGROUND_SHARE = 0.25
_ZOOM = 1.2
_CROPS_A_DECODE = 64


class Crops:
    """Small crops put far more targets through the network for each second than whole images do."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        side_px: int,
        augment: bool,
        mosaic: bool = True,
        oriented: bool = False,
    ) -> None:
        self.scenes = scenes
        self.side_px = side_px
        self.augment = augment
        self.mosaic = mosaic
        self.oriented = oriented
        """Whether every label must be oriented. An upright one would teach such a detector a false angle."""
        self.label_offset_px = np.zeros(2)
        """Taken off the labels, so that it is not flipped with the image."""
        self.flips = True
        """Whether augmenting includes flips and quarter turns."""
        self._targets_up_to = np.cumsum([len(scene.truth) for scene in scenes])

    def batch(self, count: int, rng: np.random.Generator) -> tuple[Tensor, list[Detections]]:
        """`count` crops with their labels. As mosaics, they come as fewer and larger images."""
        drawn: list[tuple[Tensor, Detections]] = []
        while len(drawn) < count:
            background = rng.random() < _BACKGROUND_SHARE
            scene = self._scene(background, rng)
            if self.oriented:
                scene = _with_oriented_truth(scene)
            # Decoding a large image costs more than training on a crop of it, so it gives several.
            several = min(scene.width * scene.height // (_CROPS_A_DECODE * self.side_px**2), count // 4)
            drawn += [self._one(scene, background, rng) for _ in range(max(several, 1))]
        images, targets = zip(*drawn[:count], strict=True)
        batch = _recoloured(torch.stack(images), rng) if self.augment else torch.stack(images)
        return _mosaics(batch, targets) if self.augment and self.mosaic else (batch, list(targets))

    def _scene(self, background: bool, rng: np.random.Generator) -> Scene:
        """Any scene for background; otherwise in proportion to its targets."""
        if background:
            return self.scenes[int(rng.integers(len(self.scenes)))]
        target = rng.integers(self._targets_up_to[-1])
        return self.scenes[int(np.searchsorted(self._targets_up_to, target, side="right"))]

    def _one(self, scene: Scene, background: bool, rng: np.random.Generator) -> tuple[Tensor, Detections]:
        side = self.side_px
        read_px = round(side * _ZOOM ** rng.uniform(-1, 1)) if self.augment else side
        if background:
            x, y = rng.random(2) * (scene.width, scene.height)
        else:
            x, y = rng.choice(scene.truth.centres) + rng.uniform(-0.35, 0.35, 2) * read_px
        window = window_around(scene, x, y, read_px)
        image, truth = torch.from_numpy(scene.read(window)), targets_in(scene, window)
        # Unlabelled targets in an ignored region would be learned as background.
        for x0, y0, x1, y1 in scene.ignored.shifted(-window.x, -window.y).boxes.clip(min=0).astype(int):
            image[:, y0:y1, x0:x1] = 0.5
        if min(window.width, window.height) < read_px:
            image = functional.pad(image, (0, read_px - window.width, 0, read_px - window.height), value=0.5)
        if not self.augment:
            return image, truth
        truth = truth.shifted(*-self.label_offset_px)
        image = functional.interpolate(image[None], (side, side), mode="bilinear")[0]
        truth = truth.scaled(side / read_px, side / read_px)
        return _turned(image, truth, rng) if self.flips else (image, truth)


def _with_oriented_truth(scene: Scene) -> Scene:
    if scene.truth.is_oriented.all():
        return scene
    return replace(scene, truth=replace(scene.truth, oriented=footprints_of(scene).rectangles))


def _mosaics(images: Tensor, targets: Sequence[Detections]) -> tuple[Tensor, list[Detections]]:
    """Crops side by side, so that the network sees ground around each and not only its own padding."""
    across = next(n for n in (3, 2, 1) if len(images) % n**2 == 0)
    side = images.shape[-1]
    grids = images.view(-1, across, across, 3, side, side).permute(0, 3, 1, 4, 2, 5)
    placed = [each.shifted(n % across * side, n // across % across * side) for n, each in enumerate(targets)]
    joined = [
        Detections.join(placed[first : first + across**2]) for first in range(0, len(placed), across**2)
    ]
    return grids.reshape(-1, 3, across * side, across * side), joined


def _turned(image: Tensor, truth: Detections, rng: np.random.Generator) -> tuple[Tensor, Detections]:
    """One of the square's eight symmetries: seen from above, none is the right way up."""
    side, boxes = image.shape[1], truth.boxes.copy()
    oriented = truth.rectangles.copy()
    for axis in (0, 1):
        if rng.random() < 0.5:
            image = image.flip(2 - axis)
            boxes[:, [axis, axis + 2]] = side - boxes[:, [axis + 2, axis]]
            oriented[:, axis] = side - oriented[:, axis]
            oriented[:, 4] *= -1
    if rng.random() < 0.5:
        image = image.transpose(1, 2)
        boxes = boxes[:, [1, 0, 3, 2]]
        oriented[:, :2] = oriented[:, [1, 0]]
        oriented[:, 4] = math.pi / 2 - oriented[:, 4]
    oriented[~truth.is_oriented] = np.nan
    return image, replace(truth, boxes=boxes, oriented=None if truth.oriented is None else oriented)


def _recoloured(images: Tensor, rng: np.random.Generator) -> Tensor:
    def around_one(spread: float, channels: int = 1) -> Tensor:
        return torch.from_numpy(rng.uniform(1 - spread, 1 + spread, (len(images), channels, 1, 1))).float()

    images = torch.lerp(images.mean(1, keepdim=True), images, around_one(0.4))
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, around_one(0.3))
    return (images * (around_one(0.2) * around_one(0.05, 3))).clamp_(0, 1)
