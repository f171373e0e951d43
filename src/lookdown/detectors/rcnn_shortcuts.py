"""Drop-in parts for Faster R-CNN that give the same numbers and gradients as torchvision's, sooner."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.poolers import _setup_scales


class GatheredRoIAlign(MultiScaleRoIAlign):
    """RoIAlign as one weighted gather of feature vectors. torchvision's CPU kernel uses one core."""

    def forward(self, x: dict[str, Tensor], boxes: list[Tensor], image_shapes: list[Any]) -> Tensor:
        maps = [value for name, value in x.items() if name in self.featmap_names]
        if maps[0].is_cuda:
            return super().forward(x, boxes, image_shapes)
        scales, mapper = _setup_scales(maps, image_shapes, self.canonical_scale, self.canonical_level)
        rois = torch.cat(boxes).float()
        level = mapper(boxes)
        image = torch.repeat_interleave(torch.tensor([len(each) for each in boxes]))
        rows = [each.permute(0, 2, 3, 1).flatten(0, 2) for each in maps]
        first_row = torch.tensor([0] + [len(each) for each in rows]).cumsum(0)[level]
        height, width = torch.tensor([each.shape[2:] for each in maps])[level].T
        rois = rois * torch.tensor(scales)[level, None]
        bins_y, bins_x = self.output_size
        y, y_weight = _taps(rois[:, 1], rois[:, 3], height, bins_y, self.sampling_ratio)
        x_, x_weight = _taps(rois[:, 0], rois[:, 2], width, bins_x, self.sampling_ratio)
        row_start = (first_row + image * height * width)[:, None, None] + y * width[:, None, None]
        index = (row_start[:, :, None, :, None] + x_[:, None, :, None, :]).flatten(3).flatten(0, 2)
        weight = (y_weight[:, :, None, :, None] * x_weight[:, None, :, None, :]).flatten(3).flatten(0, 2)
        table = (torch.cat(rows) if len(rows) > 1 else rows[0]).float()
        pooled = functional.embedding_bag(index, table, mode="sum", per_sample_weights=weight)
        return pooled.view(len(rois), bins_y, bins_x, table.shape[1]).permute(0, 3, 1, 2).to(maps[0].dtype)


def _taps(start: Tensor, end: Tensor, size: Tensor, bins: int, samples: int) -> tuple[Tensor, Tensor]:
    """Along one axis, the cells that each bin reads and their weights: both [rois, bins, 2 * samples]."""
    along = (torch.arange(bins * samples) + 0.5) / (bins * samples)
    position = start[:, None] + along * (end - start).clamp(min=1)[:, None]
    last = size[:, None] - 1
    inside = (position >= -1) & (position <= last + 1)
    position = position.clamp(min=0).minimum(last)
    low = position.long()
    index = torch.stack([low, (low + 1).minimum(last)], -1)
    weight = torch.stack([1 - (position - low), position - low], -1) * inside[..., None] / samples
    return index.view(-1, bins, 2 * samples), weight.view(-1, bins, 2 * samples)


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
