"""Small detectors for tests of defences: untrained ones of our own, and one with a known answer."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.models.suppression import detections_from
from lookdown.detectors.protocols import Candidates
from lookdown.detectors.storage import save_detector
from lookdown.detectors.tuning import tunable_copy
from tests.foreign_models import calibrate, standardise

CPU = torch.device("cpu")


def architecture(model="dense", classes=("car", "van", "bus")):
    sizes = {"vehicle_px": 20, "crop_px": 32} | ({"width": 0.125, "crop_px": 96} if model == "yolt" else {})
    return Architecture(model=model, classes=list(classes), trunk="scratch", **sizes)


@torch.random.fork_rng(devices=[])
def untrained(layout, seed=0):
    """With outputs that depend on the image."""
    torch.manual_seed(seed)
    model = layout.build()
    calibrate(model, model.candidates)
    if layout.model == "faster-rcnn-lite":
        standardise([model.model.roi_heads.box_predictor.cls_score], model.candidates, 0.0, 1.5)
    else:
        head = [module for module in model.modules() if isinstance(module, nn.Conv2d)][-1]
        rest, repeats = len(layout.classes) + 1, head.out_channels // (len(layout.classes) + 5)
        mean, spread = torch.tensor([[0.0] * 4 + [-1.0] * rest, [0.2] * 4 + [1.5] * rest]).repeat(1, repeats)
        standardise([head], model.candidates, mean, spread)
    return model


def stored_model(folder, model="dense"):
    layout = architecture(model)
    training = {"key": "first", "start": "scratch", "seen": ["a"]}
    save_detector(folder / model, untrained(layout), layout, threshold=0.3, training=training)
    return folder / model


def nudged(opened):
    """A tunable copy with other weights."""
    model = tunable_copy(opened).model.requires_grad_(False)
    next(model.parameters()).mul_(1.3)
    return model


class MagentaFinder(nn.Module):
    """Scores every 10 px square by how magenta it is: 1 for a full one, 0.9 a pixel off."""

    classes = ("patch",)

    def __init__(self):
        super().__init__()
        self.colour = nn.Parameter(torch.tensor([1.0, 0.0, 1.0]).view(3, 1, 1))

    def candidates(self, images):
        share = functional.avg_pool2d((images == self.colour).all(1, keepdim=True).float(), 10, 1)
        corners = torch.cartesian_prod(*map(torch.arange, share.shape[2:])).flip(1).float()
        boxes = torch.cat([corners, corners + 10], 1).expand(len(images), -1, -1)
        return Candidates(boxes, share.flatten(2).mT)

    def predict(self, images):
        return detections_from(self.candidates(images), images, torch.zeros(4))

    def losses(self, images, targets):
        return {"score": self.candidates(images).class_scores.mean()}


def assert_same(first, second, tolerance=1e-4):
    assert len(first) == len(second) > 0
    assert np.array_equal(first.labels, second.labels)
    assert np.allclose(first.scores, second.scores, atol=tolerance)
    assert np.allclose(first.boxes, second.boxes, atol=100 * tolerance)
