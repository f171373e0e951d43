"""A toy detector whose figures depend on the attack's luck.

It imports nothing from the tests, so that lookdown knows it again as it would a user's file.
"""

import torch

from lookdown import Candidates, Detections

BOXES = torch.tensor([[12.0, 4, 28, 44], [52, 4, 68, 44]])


class HalfWeak:
    """A dark spot in a bright ring hides a vehicle, and sooner in a hard scene."""

    classes = ("car",)

    def candidates(self, images):
        def brightness(half):
            roofs = [images[..., 24 - half : 24 + half, x - half : x + half] for x in (20, 60)]
            return torch.stack(roofs, 1).mean((2, 3, 4))

        spot = (brightness(5) - brightness(2)) / 0.17
        scores = torch.sigmoid(3 * (1 - (0.6 * hardness(images) + 0.6 * spot)))
        return Candidates(BOXES.expand(len(images), -1, -1), scores[..., None])

    def predict(self, images):
        return [Detections.of(BOXES, [0, 0], each.detach()) for each in self.candidates(images).class_scores]

    def losses(self, images, targets):
        return {"missed": -self.candidates(images).class_scores.log().mean()}


def hardness(images):
    """From 0 to 1, as the graded car park writes it in each scene's top rows."""
    return ((images[:, :, 1].mean((1, 2)) * 255 - 60) / 132)[:, None]


def build():
    return HalfWeak()
