"""A backward pass over only the part of each feature map that a patch can reach. The gradient is exact.

The reach is found by running the network once with NaN where the patch lies, so it holds for any layout:
a layer that mixes the whole image, such as attention or a group norm, simply reaches everything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_input

from lookdown.acceleration.checking import or_step_aside, outputs_and_gradients, require_close
from lookdown.detectors.copying import modules_in

_GRID_PX = 16
"""Patches are rounded out to this, so that one of varying size is traced only a few times."""
_WORTH_IT_BELOW = 0.7
Span = tuple[int, int]
Reach = dict[tuple[nn.Module, torch.Size], tuple[Span, Span]]
"""For each convolution and size of input, the rows and columns that depend on the patch."""


class _Region(NamedTuple):
    """Where the patches lie, in an image of some size."""

    image_size: torch.Size
    rows: Span
    columns: Span

    def of(self, images: Tensor) -> Tensor:
        return images[..., slice(*self.rows), slice(*self.columns)]


_reaches: WeakKeyDictionary[nn.Module, dict[_Region, Reach]] = WeakKeyDictionary()
"""For each detector that the trick is allowed on, the regions that have been traced."""


def allow(detector: nn.Module) -> None:
    """For a frozen copy with `features`: a part of its pass whose layout does not depend on the pixels."""
    _reaches[detector] = {}


@contextmanager
def gradient_within(detector: Any, images: Tensor, boxes: np.ndarray | None) -> Iterator[None]:
    """In the block, the gradient is right only in the box around `boxes` [N, 4]. With None, everywhere."""
    reach: Reach = {}
    if (
        boxes is not None
        and images.requires_grad
        and isinstance(detector, nn.Module)
        and detector in _reaches
    ):
        x0, y0 = (np.floor(boxes[:, :2].min(0) / _GRID_PX).clip(min=0).astype(int) * _GRID_PX).tolist()
        x1, y1 = (np.ceil(boxes[:, 2:].max(0) / _GRID_PX).clip(min=0).astype(int) * _GRID_PX).tolist()
        reach = _checked_reach(detector, images[:1], _Region(images.shape[2:], (y0, y1), (x0, x1)))
    with _windowed(reach):
        yield


def _checked_reach(detector: nn.Module, image: Tensor, region: _Region) -> Reach:
    """The first reach that is used is checked. If that fails, the trick is off for this detector."""
    known = _reaches[detector]
    if region in known:
        return known[region]
    with or_step_aside("the windowed backward pass"):
        reach = _traced(detector, image, region)
        if reach and not any(known.values()):
            _check(detector, image, region, reach)
        known[region] = reach
        return reach
    del _reaches[detector]
    return {}


def _check(detector: Any, image: Tensor, region: _Region, reach: Reach) -> None:
    """A layer that swallowed NaN would hide a part of the reach."""

    def gradient() -> Tensor:
        return region.of(outputs_and_gradients(lambda each: _tensors(detector.features(each)), [image])[-1])

    plain = gradient()
    with _windowed(reach):
        windowed = gradient()
    # bfloat16 rounds a window differently from the whole.
    rounded = torch.is_autocast_enabled(image.device.type)
    require_close([windowed], [plain], tolerance=0.05 if rounded else 1e-3)


def _tensors(features: Any) -> list[Tensor]:
    """Those that carry a gradient, however they are nested."""
    if isinstance(features, dict | tuple | list):
        parts = features.values() if isinstance(features, dict) else features
        return [tensor for part in parts for tensor in _tensors(part)]
    return [features] if isinstance(features, Tensor) and features.requires_grad else []


@contextmanager
def _windowed(reach: Reach) -> Iterator[None]:
    convolutions: set[Any] = {conv for conv, _ in reach}
    for conv in convolutions:
        conv.__class__, conv.reach = _WindowedConv, reach
    try:
        yield
    finally:
        for conv in convolutions:
            conv.__class__ = nn.Conv2d


def _traced(detector: Any, image: Tensor, region: _Region) -> Reach:
    touched: dict[tuple[nn.Module, torch.Size], Tensor] = {}

    def note(conv: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        key = conv, inputs[0].shape[2:]
        touched[key] = inputs[0].isnan().any(0).any(0) | touched.get(key, False)

    marked = image.detach().clone()
    region.of(marked).fill_(torch.nan)
    hooks = [module.register_forward_pre_hook(note) for module in modules_in(detector) if _is_plain(module)]
    try:
        with torch.no_grad():
            detector.features(marked)
    finally:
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
        conv = ctx.conv
        sides: list[int] = []
        margins: list[int] = []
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
