"""`faster-rcnn`, the RAND study's detector, and `faster-rcnn-lite` (Ren et al. 2015, from torchvision)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FrozenBatchNorm2d

from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.models.dense import IMAGENET_MEAN, IMAGENET_STD
from lookdown.detectors.models.roi_align import GatheredRoIAlign
from lookdown.detectors.models.suppression import detections_from
from lookdown.detectors.models.trunk import Trunk, freeze_first_layers, keep_frozen_statistics
from lookdown.scenes.detections import Detections

PUBLISHED_INPUT_PX = 800
"""torchvision's default, which the RAND study kept."""
_POOLED_SIDE = 5
_HIDDEN_WIDTH = 256
# A few pixels of error cost a small target much of its overlap.
_LOSS_WEIGHTS = {"rpn_box_reg": 10.0, "objectness": 2.0}


def faster_rcnn(classes: Sequence[str], input_px: int, frozen_norms: bool) -> TorchvisionDetector:
    """torchvision's ResNet-50 FPN, with fresh weights that can all be trained."""
    norm = FrozenBatchNorm2d if frozen_norms else nn.BatchNorm2d
    backbone = resnet_fpn_backbone(
        backbone_name="resnet50", weights=None, norm_layer=norm, trainable_layers=5
    )
    pool = GatheredRoIAlign(["0", "1", "2", "3"], output_size=7, sampling_ratio=2)
    detector = TorchvisionDetector(FasterRCNN(backbone, len(classes) + 1, box_roi_pool=pool), classes)
    if input_px != PUBLISHED_INPUT_PX:
        detector.set_input_size((input_px, input_px))
    return detector


class FasterRcnnOnMosaics(TorchvisionDetector):
    """A `faster-rcnn` while it trains on mosaics of small crops. It predicts as the stored model will.

    The model would resize a mosaic to its input, whatever the mosaic's size. Here a mosaic is resized by
    as much as a chip of `chip_px` is, so that the targets have the size that they will have in use.
    """

    def __init__(self, plain: TorchvisionDetector, chip_px: int) -> None:
        super().__init__(plain.model, plain.classes)
        self.traits = plain.traits
        self._chip_px = chip_px
        freeze_first_layers(self.model.backbone.body)
        # These settings are for the losses only, and are not stored. A mosaic is small and full of targets.
        heads, proposer = self.model.roi_heads, self.model.rpn
        proposer._pre_nms_top_n["training"] = 400
        proposer._post_nms_top_n["training"] = 400
        heads.fg_bg_sampler.batch_size_per_image = 128
        heads.fg_bg_sampler.positive_fraction = 0.4

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        keep_frozen_statistics(self.model.backbone.body)
        return self

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        transform = self.model.transform
        deployed = transform.min_size, transform.max_size
        scale = transform.min_size[-1] / self._chip_px
        transform.min_size = (round(scale * min(images.shape[2:])),)
        transform.max_size = math.ceil(scale * max(images.shape[2:]))
        try:
            return super().losses(images, targets)
        finally:
            transform.min_size, transform.max_size = deployed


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
    """One feature map and a narrow box head, on images that only the trunk rescales."""
    side = vehicle_px / math.sqrt(2)
    pool = GatheredRoIAlign(["0"], _POOLED_SIDE, 1)
    pool.fix_stride(trunk.stride_px)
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
        box_roi_pool=pool,
        box_head=TwoMLPHead(trunk.out_channels * _POOLED_SIDE**2, _HIDDEN_WIDTH),
        box_predictor=FastRCNNPredictor(_HIDDEN_WIDTH, len(classes) + 1),
        box_positive_fraction=0.5,
    )
    # torchvision works the anchors' stride out by integer division, so sides must be multiples of it.
    model.transform = _AtOwnSize(0, 0, IMAGENET_MEAN, IMAGENET_STD, size_divisible=trunk.stride_px)
    detector = FasterRcnnLite(model, classes)
    detector.traits = replace(detector.traits, input_px=None)
    detector.register_buffer("box_bias", torch.zeros(4))
    return detector
