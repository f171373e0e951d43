"""Tiny seeded models of each torchvision family, with batch norm, whose outputs depend on the image."""

import torch
from torch import nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.ssd import SSD

from tests.foreign_models import CLASSES, pictures


def _layers():
    def block(inputs, outputs, stride):
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs, momentum=1), nn.ReLU()
        )

    return nn.Sequential(block(3, 8, 2), block(8, 16, 2), block(16, 32, 2), block(32, 32, 2))


def _build(family):
    sizes = {"min_size": 128, "max_size": 192}
    if family == "ssd":
        return SSD(_layers(), DefaultBoxGenerator([[2]]), (96, 96), 5)
    pyramid = BackboneWithFPN(_layers(), {"2": "0", "3": "1"}, [32, 32], 32)
    anchors = AnchorGenerator(((16,), (32,), (64,)), ((1.0,) if family == "fcos" else (0.5, 2.0),) * 3)
    if family == "faster-rcnn":
        heads = {"box_head": TwoMLPHead(32 * 49, 32), "box_predictor": FastRCNNPredictor(32, 5)}
        limits = {"rpn_post_nms_top_n_train": 100, "rpn_post_nms_top_n_test": 60}
        return detection.FasterRCNN(pyramid, rpn_anchor_generator=anchors, **heads, **limits, **sizes)
    build = detection.RetinaNet if family == "retinanet" else detection.FCOS
    return build(pyramid, 5, anchor_generator=anchors, **sizes)


def tiny(family):
    """In train mode, as a user's model often is."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = _build(family)
        for name, module in model.named_modules():
            if isinstance(module, nn.Conv2d) and "head" in name and "bbox" not in name:
                nn.init.kaiming_normal_(module.weight)
                module.weight *= 0.6
                nn.init.constant_(module.bias, -1 if "cls_logits" in name else 0)
        model.backbone(model.transform(list(pictures(4, 96, 96)))[0].tensors)
    model.classes = CLASSES
    return model


FAMILIES = ("faster-rcnn", "retinanet", "fcos", "ssd")
