"""`yolt`: You Only Look Twice (Van Etten 2018), a YOLOv2-style network at stride 16, as a Darknet `.cfg`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.detectors.adapters.darknet import DarknetDetector
from lookdown.detectors.adapters.darknet.weights import read_leading_weights
from lookdown.detectors.protocols import Candidates
from lookdown.physics.tensors import constant
from lookdown.scenes.chipping import tile_windows
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Window

STRIDE = 16
PUBLISHED_PX = 416
_GROUPS = ((32,), (64,), (128, 64, 128), (256, 128, 256), (512, 256, 512, 256, 512))
"""Widths between pools. Every second layer of a group is 1x1."""
_HEAD_WIDTH = 1024
_TYPICAL_SHAPES = ((0.5, 0.5), (0.9, 0.45), (0.45, 0.9), (0.7, 0.7), (1.0, 1.0))
_GREY = 0.5
Anchors = list[tuple[float, float]]
"""Widths and heights in pixels."""


class Yolt(DarknetDetector):
    """Sees images at their own resolution, whatever their size, so that its scale is that of its training.

    Darknet's passthrough fixes the input's size. Smaller images are padded to it and larger ones tiled.
    """

    cross_entropies = True
    """It learns faster from these than from YOLOv2's squared errors."""

    def __init__(self, classes: Sequence[str], crop_px: int, width: float, anchors: Anchors) -> None:
        side_px = STRIDE * math.ceil(crop_px / STRIDE)
        super().__init__(_cfg(side_px, width, anchors, len(classes)), classes, "yolt")
        self.side_px = side_px
        self.traits = replace(self.traits, input_px=None, tile_px=side_px, ours=True)
        last: Any = self.network.layers[-2]
        torch.nn.init.normal_(last.conv.weight, std=0.01)
        last.conv.bias.data = torch.tensor([0, 0, 0, 0, -4.0] + [0] * len(classes)).repeat(len(anchors))

    def predict(self, images: Tensor) -> list[Detections]:
        return self._suppressed(self.candidates(images), images)

    def candidates(self, images: Tensor) -> Candidates:
        windows, tiles = self._tiled(images)
        boxes, class_scores, objectness = (
            part.unflatten(0, (len(images), len(windows))) for part in self._decode(tiles, self._fit(tiles))
        )
        boxes = boxes + _corners(windows, boxes).repeat(1, 2)[:, None]
        objectness = objectness * _answered_for(boxes, windows)
        return Candidates(*(part.flatten(1, 2) for part in (boxes, class_scores, objectness)))

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        windows, tiles = self._tiled(images)
        return super().losses(tiles, [each.shifted(-w.x, -w.y) for each in targets for w in windows])

    def start_from(self, weights: Path) -> None:
        """Load as many layers as a Darknet `.weights` file holds."""
        read_leading_weights(self.network, weights)

    def _tiled(self, images: Tensor) -> tuple[list[Window], Tensor]:
        """The windows of one image, and the tiles of all: [B * windows, 3, side, side]."""
        side = self.side_px
        height, width = map(int, images.shape[2:])
        windows = tile_windows(width, height, side)
        tiles = torch.stack([images[..., w.y : w.y + w.height, w.x : w.x + w.width] for w in windows], 1)
        padding = 0, side - windows[0].width, 0, side - windows[0].height
        return windows, functional.pad(tiles.flatten(0, 1), padding, value=_GREY)


def _corners(windows: Sequence[Window], like: Tensor) -> Tensor:
    """[windows, 2]: x and y of the top left corners."""
    return constant(tuple((window.x, window.y) for window in windows), like)


def _answered_for(boxes: Tensor, windows: Sequence[Window]) -> Tensor:
    """[B, windows, N]: false in the padding, and near a seam where another tile sees more of the target."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    starts = _corners(windows, boxes)
    size = constant((windows[0].width, windows[0].height), boxes)
    # Half of what tiles share at the least, less a little so that no target falls between two.
    rim = 0.08 * size
    first = torch.where(starts > 0, starts + rim, 0)
    last = starts + size - torch.where(starts < starts.amax(0), rim, 0)
    return ((centres >= first[:, None]) & (centres <= last[:, None])).all(-1)


def typical_anchors(vehicle_px: float) -> Anchors:
    """Where only the median diagonal is known."""
    return [(width * vehicle_px, height * vehicle_px) for width, height in _TYPICAL_SHAPES]


def fitted_anchors(sizes: np.ndarray) -> Anchors:
    """k-means on the logarithms of box sizes [N, 2], taken both ways round as training turns them."""
    points = np.log(np.vstack([sizes, sizes[:, ::-1]]).clip(min=1))
    centres = np.log(typical_anchors(float(np.median(np.hypot(*sizes.T)))))
    for _ in range(30):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(1)
        for anchor in np.unique(nearest):
            centres[anchor] = points[nearest == anchor].mean(0)
    return [(width, height) for width, height in np.exp(centres).round(1).tolist()]


def _cfg(side_px: int, width: float, anchors: Anchors, classes: int) -> str:
    def conv(filters: int, size: int = 3) -> str:
        # A multiple of 4, which the passthrough needs.
        narrowed = max(4 * round(filters * width / 4), 8)
        options = {"filters": narrowed, "size": size, "stride": 1, "pad": 1, "activation": "leaky"}
        return _section("convolutional", batch_normalize=1, **options)

    groups = ["".join(conv(n, 1 if place % 2 else 3) for place, n in enumerate(group)) for group in _GROUPS]
    in_cells = ", ".join(f"{across / STRIDE:.3f},{down / STRIDE:.3f}" for across, down in anchors)
    outputs = len(anchors) * (5 + classes)
    return "".join([
        _section("net", batch=1, subdivisions=1, width=side_px, height=side_px, channels=3),
        _section("maxpool", size=2, stride=2).join(groups),
        conv(_HEAD_WIDTH), conv(_HEAD_WIDTH),
        _section("route", layers=-9), _section("reorg", stride=2), _section("route", layers="-1,-3"),
        conv(_HEAD_WIDTH),
        _section("convolutional", filters=outputs, size=1, stride=1, pad=1, activation="linear"),
        _section(
            "region", anchors=in_cells, bias_match=1, classes=classes, coords=4, num=len(anchors), softmax=1,
            rescore=1, object_scale=5, noobject_scale=1, class_scale=1, coord_scale=1, thresh=0.6,
        ),
    ])  # fmt: skip


def _section(kind: str, **options: object) -> str:
    return f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in options.items()) + "\n"
