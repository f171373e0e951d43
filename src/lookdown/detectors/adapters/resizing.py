"""How a detector fits an image to its input, and how its boxes map back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.nn import functional

from lookdown.errors import LookdownError
from lookdown.physics.tensors import constant

Size = tuple[int, int]
"""Height and width in pixels."""


_LUMA = (9798, 19235, 3735)
"""OpenCV's weights for red, green and blue in grey, out of 2 ** 15."""


@runtime_checkable
class Resizable(Protocol):
    """A detector that resizes its input, and can be told another size. This is what `--imgsz` sets."""

    def set_input_size(self, size: Size) -> None: ...


def as_size(sides: int | Sequence[int]) -> Size:
    """One side stands for a square."""
    listed = [sides] if isinstance(sides, int) else list(sides)
    if len(listed) not in (1, 2) or min(listed) < 1:
        raise LookdownError(f"--imgsz {sides} is not a size. Give a side in pixels, or a height and a width.")
    return int(listed[0]), int(listed[-1])


def longest_side(size: Size, shortest_before: int, longest_before: int) -> int:
    """For a detector that resizes by the shorter side. One side alone scales its cap on the longer side."""
    return max(size) if size[0] != size[1] else round(longest_before * size[0] / shortest_before)


def fixed_size_error(path: Path, size: Size) -> LookdownError:
    """The error for `--imgsz` on an export that has its size built in."""
    return LookdownError(
        f"{path} was exported for {size[0]} x {size[1]} px only. Leave out --imgsz, or export it again."
    )


def size_of(images: Tensor) -> Size:
    """Of a tensor [..., H, W]."""
    return images.shape[-2], images.shape[-1]


@dataclass(frozen=True)
class Fit:
    """An image of size `source`, resized to `content` and laid at (`top`, `left`) on a `canvas`."""

    source: Size
    content: Size
    canvas: Size
    top: int = 0
    left: int = 0
    fill: float = 0.0
    grey: bool = False
    """Whether the network takes one channel."""
    corners_aligned: bool = False
    """Darknet's own resize: in floats, with the corner pixels' centres kept in place."""

    @classmethod
    def centred(cls, source: Size, content: Size, canvas: Size, fill: float) -> Fit:
        """With the content in the middle of the canvas."""
        return cls(
            source, content, canvas, (canvas[0] - content[0]) // 2, (canvas[1] - content[1]) // 2, fill
        )

    def with_channels(self, channels: int) -> Fit:
        """For a network that takes 1 channel or 3."""
        return replace(self, grey=channels == 1)

    def differentiable(self, images: Tensor) -> Tensor:
        """Bilinear, without anti-aliasing: the aliasing is part of the deployed detector."""
        if self.grey:
            images = _weighted_channels(images) / 2**15
        if self.content != self.source:
            images = functional.interpolate(
                images, self.content, mode="bilinear", align_corners=self.corners_aligned
            )
        return self.padded(images)

    def deployed(self, images: Tensor) -> Tensor:
        """As `differentiable`, with the rounding of OpenCV's 8-bit resize."""
        if self.corners_aligned:
            return self.differentiable(images)
        if self.grey:
            images = ((_weighted_channels(to_bytes(images).int()) + 2**14) >> 15) / 255
        if self.content != self.source:
            images = _resize_in_fixed_point(to_bytes(images), self.content) / 255
        return self.padded(images)

    def padded(self, content: Tensor) -> Tensor:
        """Resized images, laid on the canvas."""
        if self.content == self.canvas:
            return content
        bottom = self.canvas[0] - self.content[0] - self.top
        right = self.canvas[1] - self.content[1] - self.left
        return functional.pad(content, (self.left, right, self.top, bottom), value=self.fill)

    def to_canvas(self, boxes: Tensor) -> Tensor:
        """Source pixels to canvas pixels, for xyxy boxes [..., 4] or oriented ones [..., 5]."""
        gain, offset = self._gain_and_offset(boxes)
        return boxes * gain + offset

    def to_source(self, boxes: Tensor) -> Tensor:
        """The reverse of `to_canvas`."""
        gain, offset = self._gain_and_offset(boxes)
        return (boxes - offset) / gain

    def to_fractions(self, boxes: Tensor) -> Tensor:
        """Source pixels to fractions of the canvas."""
        return self.to_canvas(boxes) / constant(self.canvas[::-1] * 2, boxes)

    def from_fractions(self, boxes: Tensor) -> Tensor:
        """The reverse of `to_fractions`."""
        return self.to_source(boxes * constant(self.canvas[::-1] * 2, boxes))

    def _gain_and_offset(self, like: Tensor) -> tuple[Tensor, Tensor]:
        gain = self.content[1] / self.source[1], self.content[0] / self.source[0]
        if like.shape[-1] == 5:
            # Oriented detectors letterbox, so the two gains differ only by rounding and the angle stays.
            return constant((*gain, *gain, 1), like), constant((self.left, self.top, 0, 0, 0), like)
        return constant(gain * 2, like), constant((self.left, self.top) * 2, like)


def stretch(source: Size, canvas: Size) -> Fit:
    """Fills the canvas, whatever that does to the image's proportions."""
    return Fit(source, canvas, canvas)


def letterbox(source: Size, limit: Size, stride: int | None = None) -> Fit:
    """Ultralytics' letterbox. With a stride, the grey border only reaches the next multiple of it."""
    gain = min(limit[0] / source[0], limit[1] / source[1])
    height, width = (max(round(side * gain), 1) for side in source)
    if stride:
        limit = height + (limit[0] - height) % stride, width + (limit[1] - width) % stride
    return Fit.centred(source, (height, width), limit, fill=114 / 255)


def darknet_letterbox(source: Size, canvas: Size) -> Fit:
    """Darknet rounds the shorter side down and fills with mid grey."""
    height = min(canvas[0], max(source[0] * canvas[1] // source[1], 1))
    width = min(canvas[1], max(source[1] * canvas[0] // source[0], 1))
    return Fit.centred(source, (height, width), canvas, fill=0.5)


def _weighted_channels(images: Tensor) -> Tensor:
    return (images * constant(_LUMA, images).view(3, 1, 1)).sum(dim=1, keepdim=True)


def to_bytes(images: Tensor) -> Tensor:
    """0 to 1, rounded to 0 to 255."""
    return (images * 255).round().clamp(0, 255).to(torch.uint8)


def _resize_in_fixed_point(images: Tensor, size: Size) -> Tensor:
    """OpenCV's INTER_LINEAR on bytes. One grey level's difference is enough to flip a suppression."""
    left, right, across = _taps(images.shape[-1], size[1], images.device)
    upper, lower, down = _taps(images.shape[-2], size[0], images.device)
    channels = images.shape[1]
    # With a row's channels side by side, whole rows are copied at once, and networks take that order fastest.
    rows = images.permute(0, 2, 3, 1).flatten(2)

    def columns(chosen: Tensor) -> Tensor:
        places = chosen[:, None] * channels + torch.arange(channels, device=images.device)
        return rows.gather(2, places.flatten().expand(*rows.shape[:2], -1)).int()

    across = across.repeat_interleave(channels)
    wide = columns(left).mul_(2048 - across).addcmul_(columns(right), across) >> 4
    above = wide.index_select(1, upper).mul_(2048 - down[:, None]) >> 16
    below = wide.index_select(1, lower).mul_(down[:, None]) >> 16
    resized = above.add_(below).add_(2) >> 2
    return resized.unflatten(2, (-1, channels)).permute(0, 3, 1, 2)


def _taps(before: int, after: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The two pixels that each new one lies between, and the second one's weight out of 2048."""
    position = ((torch.arange(after, dtype=torch.float64) + 0.5) * (before / after) - 0.5).float().to(device)
    first = position.floor().long()
    weight = ((position - first) * 2048).round().int()
    return first.clamp(0, before - 1), (first + 1).clamp(0, before - 1), weight
