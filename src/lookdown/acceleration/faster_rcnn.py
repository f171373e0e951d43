"""Drop-in parts for Faster R-CNN that give the same numbers and gradients as torchvision's, sooner."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection import FasterRCNN
from torchvision.ops import MultiScaleRoIAlign

from lookdown.acceleration.checking import noise, or_step_aside, require_same
from lookdown.detectors.models.roi_align import GatheredRoIAlign

_PROBE_PX = 640
_PROBE_BOXES = [[-9, 20, 31, 47], [100, 90, 260, 240], [50, 300, 380, 610], [10, 5, 660, 600]]
"""One for each level of a feature pyramid, and two that cross the image's edge."""


def speed_up(model: nn.Module) -> None:
    """For a frozen copy only. Parts that are not exactly torchvision's own stay as they are."""
    # These parts pick out what is needed, and a GPU would have to wait for each pick.
    if not isinstance(model, FasterRCNN) or not next(model.parameters()).is_cpu:
        return
    with or_step_aside("gathered RoIAlign"):
        pool = model.roi_heads.box_roi_pool
        if type(pool) is MultiScaleRoIAlign and pool.sampling_ratio > 0:
            model.roi_heads.box_roi_pool = _checked_pool(pool)
    with or_step_aside("the sparse matching of anchors"):
        from torchvision.models.detection.rpn import RegionProposalNetwork

        from lookdown.acceleration.anchor_matching import match_sparsely

        if type(model.rpn) is RegionProposalNetwork:
            match_sparsely(model.rpn)
    with or_step_aside("the sparse backward pass of the region proposals"):
        from torchvision.models.detection.rpn import RPNHead

        head = model.rpn.head
        if type(head) is RPNHead and len(head.conv) == 1:
            model.rpn.head = _checked_head(head)


def _checked_pool(pool: MultiScaleRoIAlign) -> GatheredRoIAlign:
    plain, gathered = copy.deepcopy(pool), copy.deepcopy(pool)
    gathered.__class__ = GatheredRoIAlign
    # torchvision keeps the strides of the first maps that it saw.
    for each in (plain, gathered):
        each.scales = None
        each.map_levels = None
    names, cpu = pool.featmap_names, torch.device("cpu")
    sides = [_PROBE_PX // 2 ** (level + 2) for level in range(len(names))]
    boxes = [torch.tensor(_PROBE_BOXES).float()] * 2

    def pooled_by(layer: nn.Module) -> Any:
        return lambda *maps: [layer(dict(zip(names, maps, strict=True)), boxes, [(_PROBE_PX, _PROBE_PX)] * 2)]

    require_same(pooled_by(gathered), pooled_by(plain), [noise(2, 2, n, n, device=cpu) for n in sides])
    return gathered


def _checked_head(head: Any) -> SparseRPNHead:
    sparse, weight = SparseRPNHead(head), head.cls_logits.weight

    def outputs_of(layer: nn.Module) -> Any:
        return lambda features: [levels[0] for levels in layer([features])]

    require_same(
        outputs_of(sparse), outputs_of(head), [noise(2, weight.shape[1], 4, 5, device=weight.device)]
    )
    return sparse


class SparseRPNHead(nn.Module):
    """A frozen RPN head whose backward pass visits only the few hundred anchors that the loss sampled."""

    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, maps: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        logits, deltas = zip(*(_SparseBackward.apply(each, self.head) for each in maps), strict=True)
        return list(logits), list(deltas)


class _SparseBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, head: Any) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(features)
        ctx.head = head
        (logits,), (deltas,) = head([features])
        return logits, deltas

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, None]:
        (features,), head = ctx.saved_tensors, ctx.head
        gradient = torch.cat(output_gradients, 1)
        image, y, x = gradient.ne(0).any(1).nonzero().T
        if not len(image):
            return None, None
        # The head is a 3 x 3 convolution and two of 1 x 1, so it is run again on those anchors' 3 x 3 cells.
        around = torch.arange(-1, 2, device=features.device)
        y_near, x_near = y[:, None, None] + around[:, None], x[:, None, None] + around
        height, width = features.shape[2:]
        inside = ((y_near >= 0) & (y_near < height) & (x_near >= 0) & (x_near < width))[..., None]
        at = image[:, None, None], y_near.clamp(0, height - 1), x_near.clamp(0, width - 1)
        conv = head.conv[0][0]
        with torch.enable_grad():
            cells = features.detach().permute(0, 2, 3, 1)[at].to(conv.weight.dtype).requires_grad_()
            hidden = functional.conv2d((cells * inside).permute(0, 3, 1, 2), conv.weight, conv.bias).relu()
            outputs = torch.cat([head.cls_logits(hidden), head.bbox_pred(hidden)], 1).flatten(1)
            (cell_gradient,) = torch.autograd.grad(outputs, cells, gradient[image, :, y, x].to(outputs.dtype))
        # index_add_ sums in a fixed order on a CPU, which an accumulating index_put_ does not.
        result = features.new_zeros(len(features) * height * width, features.shape[1])
        flat = ((at[0] * height + at[1]) * width + at[2]).flatten()
        result.index_add_(0, flat, cell_gradient.flatten(0, 2).to(result.dtype))
        return result.view(len(features), height, width, -1).permute(0, 3, 1, 2), None
