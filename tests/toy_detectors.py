"""Detectors whose weaknesses are known, for scenes that all have two vehicles in the same places."""

import numpy as np
import torch

from lookdown import Candidates, Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from tests.miniatures import write_coco

BOXES = [[12, 4, 28, 44], [52, 4, 68, 44]]
ROOF_SIZE = "14px"


def write_car_park(folder, truth=None, classes=("car",)):
    scenes = []
    for number, split in enumerate(["train"] * 6 + ["validation"] * 6 + ["test"] * 24):
        # Tinted, or it would be grey imagery, in which a print has no colour.
        grain = np.random.default_rng(number).integers(125, 131, (48, 80, 3))
        pixels = (grain + np.array([0, 10, -10])).astype(np.uint8)
        name = f"lot{number}_0.png"
        scenes.append(
            Scene(
                number + 1,
                name,
                name,
                ArrayRaster(pixels),
                truth or Detections.of(BOXES, [0, 0]),
                split=split,
            )
        )
    return write_coco(folder, scenes, classes)


def _roofs(images, half):
    """[B, 2, 3, side, side]: the middle of each vehicle."""
    return torch.stack([images[..., 24 - half : 24 + half, x - half : x + half] for x in (20, 60)], 1)


class Toy:
    """Finds each vehicle with a score that falls as `weakness` of its roof rises to 1."""

    classes = ("car",)

    def __init__(self, weakness, boxes=BOXES):
        self.weakness, self.boxes = weakness, torch.tensor(boxes, dtype=torch.float32)

    def candidates(self, images):
        scores = torch.sigmoid(3 * (1 - self.weakness(images)))
        return Candidates(self.boxes.expand(len(images), -1, -1), scores[..., None])

    def predict(self, images):
        return [
            Detections.of(self.boxes, [0, 0], each.detach()) for each in self.candidates(images).class_scores
        ]

    def losses(self, images, targets):
        return {"missed": -self.candidates(images).class_scores.log().mean()}


def _spot(images):
    """A dark middle in a bright ring: no flat colour has one, and it survives blur and turning."""
    middle, all_of_it = (_roofs(images, half).mean((2, 3, 4)) for half in (2, 5))
    return (all_of_it - middle) / 0.17


def _fine_check(images):
    signs = (torch.arange(8)[:, None] + torch.arange(8)) % 2 * 2 - 1
    return (_roofs(images, 4) * signs).mean((2, 3, 4)) / 0.25


def _scrambled(images):
    """The same values, with a gradient that is unrelated to them."""
    noise = (images * torch.randn_like(images)).sum((1, 2, 3))[:, None]
    return _spot(images).detach() + noise - noise.detach()


def weak_to_a_spot():
    return Toy(_spot)


def weak_to_red():
    return Toy(lambda images: (_roofs(images, 3).mean((3, 4)) @ torch.tensor([1, -0.5, -0.5])) / 0.25)


def weak_to_a_fine_check():
    return Toy(_fine_check)


def barely_weak():
    return Toy(lambda images: 0.25 + 0.1 * _spot(images))


def with_a_useless_gradient():
    return Toy(_scrambled)


def patch_detector_of_red():
    """It sees any pattern in the red of a roof. The other two channels are enough to make a spot."""
    boxes = [[13, 17, 27, 31], [53, 17, 67, 31]]

    def unseen(images):
        return 2 - (_roofs(images, 4)[:, :, 0].var((2, 3)) + 1e-6).sqrt() / 0.08

    toy = Toy(unseen, boxes)
    toy.predict = lambda images: [found.above(0.5) for found in Toy.predict(toy, images)]
    return toy
