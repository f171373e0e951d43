"""A Faster R-CNN ResNet-50 FPN with seeded random weights, which ART and lookdown both open from here."""

import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from tests.foreign_models import calibrate


def published(min_size=800):
    """At torchvision's own input size."""
    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=2, min_size=min_size)
    calibrate(model, model.backbone)
    model.classes = ["vehicle"]
    return model


def miniature():
    """For a rehearsal."""
    model = published(min_size=96)
    model.rpn._post_nms_top_n = {"training": 30, "testing": 30}
    return model
