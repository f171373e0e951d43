"""A backward pass over only the part of each feature map that a patch can reach. The gradient is exact.

The reach is found by running the network once with NaN where the patch lies, so it holds for any layout:
a layer that mixes the whole image, such as attention or a group norm, simply reaches everything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_input

from lookdown.detectors.fast_copy import networks_in

_GRID_PX = 16
"""Patches are rounded out to this, so that one of varying size is traced only a few times."""
_WORTH_IT_BELOW = 0.7
Span = tuple[int, int]
Reach = dict[tuple[nn.Module, torch.Size], tuple[Span, Span]]
"""For each convolution and size of input, the rows and columns that depend on the patch."""


@contextmanager
def gradient_within(detector: Any, images: Tensor, boxes: np.ndarray | None) -> Iterator[None]:
    """In the block, the gradient is right only in the box around `boxes`.

    For a fast copy with `features`: a part of its pass whose layout does not depend on the pixels.
    """
    reaches = getattr(detector, "reaches", None)
    if boxes is None or reaches is None or not images.requires_grad:
        yield
        return
    low, high = np.floor(boxes[:, :2].min(0) / _GRID_PX), np.ceil(boxes[:, 2:].max(0) / _GRID_PX)
    box = tuple(max(int(edge) * _GRID_PX, 0) for edge in (*low, *high))
    if (key := (images.shape[2:], box)) not in reaches:
        reaches[key] = _traced(detector, images, box)
    convolutions = {conv for conv, _ in reaches[key]}
    for conv in convolutions:
        conv.__class__, conv.reach = _WindowedConv, reaches[key]
    try:
        yield
    finally:
        for conv in convolutions:
            conv.__class__ = nn.Conv2d


def _traced(detector: Any, images: Tensor, box: tuple[int, ...]) -> Reach:
    touched: dict[tuple[nn.Module, torch.Size], Tensor] = {}

    def note(conv: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        key = conv, inputs[0].shape[2:]
        touched[key] = inputs[0].isnan().any(0).any(0) | touched.get(key, False)

    marked = images[:1].detach().clone()
    marked[..., box[1] : box[3], box[0] : box[2]] = torch.nan
    modules = [module for network in networks_in(detector) for module in network.modules()]
    hooks = [module.register_forward_pre_hook(note) for module in modules if _is_plain(module)]
    with torch.no_grad():
        detector.features(marked)
    for hook in hooks:
        hook.remove()
    return {
        key: (_span(mask.any(1)), _span(mask.any(0)))
        for key, mask in touched.items()
        if 0 < mask.float().mean() < _WORTH_IT_BELOW
    }


def _is_plain(module: nn.Module) -> bool:
    return type(module) is nn.Conv2d and module.padding_mode == "zeros" and isinstance(module.padding, tuple)


def _span(touched: Tensor) -> Span:
    places = touched.nonzero()
    return int(places[0]), int(places[-1]) + 1


class _WindowedConv(nn.Conv2d):
    reach: Reach

    def forward(self, features: Tensor) -> Tensor:
        window = self.reach.get((self, features.shape[2:]))
        return super().forward(features) if window is None else _Windowed.apply(features, self, window)


class _Windowed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, conv: nn.Conv2d, window: tuple[Span, Span]) -> Tensor:
        ctx.conv, ctx.window, ctx.size = conv, window, features.shape[2:]
        return nn.Conv2d.forward(conv, features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        conv, sides, margins = ctx.conv, [], list[int]()
        for axis, (start, end) in enumerate(ctx.window):
            stride, padding = conv.stride[axis], conv.padding[axis]
            extent = conv.dilation[axis] * (conv.kernel_size[axis] - 1) + 1
            # The outputs that read the window, and then all the inputs that those read.
            last = min((end - 1 + padding) // stride, gradient.shape[2 + axis] - 1)
            first = min(max((start + padding - extent) // stride + 1, 0), last)
            gradient = gradient.narrow(2 + axis, first, last + 1 - first)
            sides.append((last - first) * stride + extent)
            before = first * stride - padding
            margins = [before, ctx.size[axis] - before - sides[-1], *margins]
        shape = len(gradient), conv.in_channels, *sides
        gradient = gradient.to(conv.weight.dtype).contiguous(memory_format=torch.channels_last)
        within = conv2d_input(shape, conv.weight, gradient, conv.stride, 0, conv.dilation, conv.groups)
        return functional.pad(within, margins), None, None
