"""`faster-rcnn`, the RAND study's detector, and `faster-rcnn-lite` (Ren et al. 2015, from torchvision)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.models.dense import IMAGENET_MEAN, IMAGENET_STD
from lookdown.detectors.models.roi_align import GatheredRoIAlign
from lookdown.detectors.models.suppression import detections_from
from lookdown.detectors.models.trunk import STRIDE, Trunk
from lookdown.scenes.detections import Detections

_POOLED_SIDE = 5
_HIDDEN_WIDTH = 256
# A few pixels of error cost a small target much of its overlap.
_LOSS_WEIGHTS = {"rpn_box_reg": 10.0, "objectness": 2.0}


def faster_rcnn(classes: Sequence[str]) -> TorchvisionDetector:
    """torchvision's ResNet-50 FPN, with fresh weights that can all be trained."""
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=5)
    return TorchvisionDetector(FasterRCNN(backbone, num_classes=len(classes) + 1), classes)


class _AtOwnSize(GeneralizedRCNNTransform):
    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


class FasterRcnnLite(TorchvisionDetector):
    """Suppresses and averages its boxes as `dense` does."""

    box_bias: Tensor

    def train(self, mode: bool = True) -> Self:
        """Training keeps its samples few, for speed. Under attack, the losses see all that inference does."""
        rpn = self.model.rpn
        rpn._pre_nms_top_n["training"] = 800 if mode else 1000
        rpn._post_nms_top_n["training"] = 240 if mode else 300
        self.model.roi_heads.fg_bg_sampler.batch_size_per_image = 120 if mode else 256
        rpn.fg_bg_sampler.batch_size_per_image = 512 if mode else 128
        return super().train(mode)

    def predict(self, images: Tensor) -> list[Detections]:
        return detections_from(self.candidates(images), images, self.box_bias)

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        losses = super().losses(images, targets)
        return {name: loss * _LOSS_WEIGHTS.get(name, 1) for name, loss in losses.items()}


def faster_rcnn_lite(classes: Sequence[str], trunk: Trunk, vehicle_px: float) -> TorchvisionDetector:
    """One feature map and a narrow box head, on images at their own resolution."""
    side = vehicle_px / math.sqrt(2)
    model = FasterRCNN(
        trunk,
        rpn_anchor_generator=AnchorGenerator(((0.8 * side, 1.3 * side),), ((0.55, 1.0, 1.8),)),
        rpn_pre_nms_top_n_test=1000,
        rpn_post_nms_top_n_test=300,
        rpn_score_thresh=0.0,
        rpn_fg_iou_thresh=0.5,
        rpn_nms_thresh=0.8,
        box_fg_iou_thresh=0.55,
        box_bg_iou_thresh=0.55,
        box_roi_pool=GatheredRoIAlign(["0"], _POOLED_SIDE, 1),
        box_head=TwoMLPHead(trunk.out_channels * _POOLED_SIDE**2, _HIDDEN_WIDTH),
        box_predictor=FastRCNNPredictor(_HIDDEN_WIDTH, len(classes) + 1),
        box_positive_fraction=0.5,
    )
    # torchvision works the anchors' stride out by integer division, so sides must be multiples of it.
    model.transform = _AtOwnSize(0, 0, IMAGENET_MEAN, IMAGENET_STD, size_divisible=STRIDE)
    detector = FasterRcnnLite(model, classes)
    detector.traits = replace(detector.traits, input_px=None)
    detector.register_buffer("box_bias", torch.zeros(4))
    return detector
