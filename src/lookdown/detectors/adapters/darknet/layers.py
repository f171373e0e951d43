"""Darknet's layers. Each is built from its section and the shapes of its inputs, and knows its own."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookdown.detectors.adapters.darknet.cfg import Section

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "linear": nn.Identity,
    "logistic": nn.Sigmoid,
    "mish": nn.Mish,
    "relu": nn.ReLU,
    "swish": nn.SiLU,
}


class Shape(NamedTuple):
    """The size of one image's feature map."""

    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"

    def windowed(self, size: int, stride: int, padding: int) -> Shape:
        """After a sliding window; `padding` is both sides together."""
        return Shape(self.channels, *((side + padding - size) // stride + 1 for side in self[1:]))


class Layer(nn.Module):
    """A layer that knows the shape of its output."""

    shape: Shape


def _activation(section: Section, default: str) -> nn.Module:
    return ACTIVATIONS[section.choice("activation", default, ACTIVATIONS)]()


class Convolutional(Layer):
    """A convolution, an optional batch norm, and an activation."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__()
        filters, size, stride, groups = (
            section.integer(key, 1) for key in ("filters", "size", "stride", "groups")
        )
        if shape.channels % groups or filters % groups:
            raise section.error(
                f"`groups` must divide {shape.channels} channels and {filters} filters.", "groups"
            )
        padding = size // 2 if section.flag("pad") else section.integer("padding", 0, least=0)
        normed = section.flag("batch_normalize")
        self.section = section
        self.conv = nn.Conv2d(shape.channels, filters, size, stride, padding, groups=groups, bias=not normed)
        self.norm = nn.BatchNorm2d(filters, eps=1e-6) if normed else nn.Identity()
        self.activation = _activation(section, "logistic")
        self.shape = shape.windowed(size, stride, 2 * padding)._replace(channels=filters)

    def forward(self, features: Tensor) -> Tensor:
        features = self.norm(self.conv(features))
        # In bfloat16 a sure head's logistic is exactly 1, and gives no gradient.
        return self.activation(features.float() if isinstance(self.activation, nn.Sigmoid) else features)


class MaxPool(Layer):
    """Max pooling, padded as Darknet pads it."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__()
        self.stride = section.integer("stride", 1)
        self.size = section.integer("size", self.stride)
        padding = section.integer("padding", self.size - 1, least=0)
        self.shape = shape.windowed(self.size, self.stride, padding)
        # An odd pixel of padding goes after the image. Most pools never reach it, and are spared the copy.
        self.before = padding // 2
        unreached = self.shape == shape.windowed(self.size, self.stride, 2 * self.before)
        self.extra = 0 if unreached else padding % 2

    def forward(self, features: Tensor) -> Tensor:
        if self.extra:
            features = functional.pad(features, (0, 1, 0, 1), value=-torch.inf)
        return functional.max_pool2d(features, self.size, self.stride, self.before)


class Upsample(Layer):
    """Enlarges a map by repeating its cells."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__()
        self.stride = section.integer("stride", 2)
        self.shape = Shape(shape.channels, shape.height * self.stride, shape.width * self.stride)

    def forward(self, features: Tensor) -> Tensor:
        return functional.interpolate(features, scale_factor=self.stride)


class Reorg(Layer):
    """Not space-to-depth: Darknet reads its input's memory as if it were a larger map with fewer channels."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__()
        self.stride = stride = section.integer("stride", 1)
        if shape.channels % stride**2 or shape.height % stride or shape.width % stride:
            raise section.error(f"cannot fold a {shape} map by {stride}. Check the [net] width and height.")
        self.shape = Shape(shape.channels * stride**2, shape.height // stride, shape.width // stride)

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        misread = features.reshape(batch, -1, height, self.stride, width, self.stride)
        return misread.permute(0, 3, 5, 1, 2, 4).reshape(batch, *self.shape)


class Route(Layer):
    """Joins earlier maps along their channels, or one group of the channels of each."""

    def __init__(self, section: Section, *shapes: Shape) -> None:
        super().__init__()
        self.groups = section.integer("groups", 1)
        self.group = section.integer("group_id", 0, least=0)
        if len({shape[1:] for shape in shapes}) > 1:
            sizes = " and ".join(map(str, shapes))
            raise section.error(f"joins maps of {sizes}. Check `layers` and the [net] width and height.")
        if self.group >= self.groups or any(shape.channels % self.groups for shape in shapes):
            raise section.error("needs `groups` to divide its channels and exceed `group_id`.", "groups")
        self.shape = shapes[0]._replace(channels=sum(shape.channels for shape in shapes) // self.groups)

    def forward(self, *maps: Tensor) -> Tensor:
        if self.groups > 1:
            maps = tuple(features.chunk(self.groups, dim=1)[self.group] for features in maps)
        return torch.cat(maps, dim=1) if len(maps) > 1 else maps[0]


class Shortcut(Layer):
    """Adds earlier maps to the one before it."""

    def __init__(self, section: Section, shape: Shape, *others: Shape) -> None:
        super().__init__()
        for other in others:
            if other != shape:
                raise section.unsupported(f"adding a {other} map to a {shape} one", "from")
        self.activation = _activation(section, "linear")
        self.shape = shape

    def forward(self, features: Tensor, *others: Tensor) -> Tensor:
        return self.activation(sum(others, features))
