"""A frozen copy of a detector, tuned for gradients with respect to its input. The original is not touched."""

import torch
from torch import Tensor, nn

from lookdown.acceleration import faster_rcnn, windowed_backward, yolo_losses
from lookdown.acceleration.folded_norms import with_norms_folded
from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.adapters.ultralytics import YoloDetector
from lookdown.detectors.copying import modules_in
from lookdown.detectors.defended.detector import undefended
from lookdown.detectors.protocols import Differentiable


def fast_copy(detector: Differentiable, sample: Tensor, bfloat16: bool) -> Differentiable:
    """`sample` [1, 3, H, W] is a typical image, for the checks. A bfloat16 copy is called under autocast."""
    fast = with_norms_folded(detector, sample)
    inner = undefended(fast)
    if isinstance(inner, TorchvisionDetector):
        faster_rcnn.speed_up(inner.model)
    if isinstance(inner, YoloDetector):
        yolo_losses.normalise_by_image(inner, sample.device)
    # A filter in front may move a patch's effect anywhere. Our small models are attacked on crops instead.
    if isinstance(fast, TorchvisionDetector | YoloDetector) and not fast.traits.fully_convolutional:
        windowed_backward.allow(fast)
    for module in modules_in(fast):
        if type(module) is nn.Conv2d:
            module.to(memory_format=torch.channels_last)
        if type(module) is nn.SiLU:
            module.inplace = False  # In place, it copies its input for the backward pass.
        if bfloat16 and type(module) in (nn.Conv2d, nn.Linear):
            module.bfloat16()
    return fast
