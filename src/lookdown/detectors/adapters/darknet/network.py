"""A `.cfg`'s sections as a torch module."""

from collections.abc import Callable

from torch import Tensor, nn

from lookdown.detectors.adapters.darknet import layers
from lookdown.detectors.adapters.darknet.cfg import Section
from lookdown.detectors.adapters.darknet.heads import Grid, Head
from lookdown.detectors.adapters.darknet.layers import Layer, Shape

LAYERS: dict[str, Callable[..., Layer]] = {
    "convolutional": layers.Convolutional,
    "maxpool": layers.MaxPool,
    "reorg": layers.Reorg,
    "route": layers.Route,
    "shortcut": layers.Shortcut,
    "upsample": layers.Upsample,
}
HEADS = ("region", "yolo")
FIXED_OPTIONS = {
    **dict.fromkeys(
        ["antialiasing", "background", "binary", "flipped", "maxpool_depth", "reverse", "xnor"], "0"
    ),
    **dict.fromkeys(["share_index", "stride_x", "stride_y", "tree"], ""),
    **dict.fromkeys(["alpha", "beta", "dilation", "scale"], "1"),
    "coords": "4",
    "weights_type": "none",
}
"""Options that change what a layer computes. Ignoring another value would give wrong boxes silently."""


class Network(nn.Module):
    """The layers in the order of their sections, with fresh weights."""

    def __init__(self, sections: list[Section]) -> None:
        super().__init__()
        net, *body = sections
        net.choice("channels", "3", ["3"])
        self.size = net.integer("height"), net.integer("width")
        self.letterboxed = net.flag("letter_box")
        self.sources = [_sources(section, index) for index, section in enumerate(body)]
        self.layers = nn.ModuleList()
        shapes = {-1: Shape(3, *self.size)}
        for index, section in enumerate(body):
            layer = self._layer(section, [shapes[source] for source in self.sources[index]])
            self.layers.append(layer)
            shapes[index] = layer.shape
        if len({head.class_count for head in self.heads}) != 1:
            raise sections[-1].error(
                "ends a network that needs [region] or [yolo] heads with equal `classes`."
            )
        self.last_use = {source: index for index, sources in enumerate(self.sources) for source in sources}

    def _layer(self, section: Section, shapes: list[Shape]) -> Layer:
        for key, value in FIXED_OPTIONS.items():
            section.choice(key, value, [value])
        if section.kind in HEADS:
            return Head(section, shapes[0], self.size)
        if section.kind not in LAYERS:
            raise section.unsupported("as a kind of layer")
        return LAYERS[section.kind](section, *shapes)

    @property
    def heads(self) -> list[Head]:
        """The `[region]` and `[yolo]` layers."""
        return [layer for layer in self.layers if isinstance(layer, Head)]

    def forward(self, pixels: Tensor) -> list[Grid]:
        """One grid for each head."""
        maps = {-1: pixels}
        grids = []
        for index, (layer, sources) in enumerate(zip(self.layers, self.sources, strict=True)):
            features = layer(*(maps[source] for source in sources))
            # Maps that no later layer reads are let go: together they are most of a batch's memory.
            maps = {source: kept for source, kept in maps.items() if self.last_use.get(source, -1) > index}
            maps[index] = features
            if isinstance(layer, Head):
                grids.append(layer.decode(features))
        return grids


def _sources(section: Section, index: int) -> list[int]:
    """The layers that this one reads. The image is layer -1."""
    key = {"route": "layers", "shortcut": "from"}.get(section.kind)
    if key is None:
        return [index - 1]
    named = [index + source if source < 0 else source for source in section.numbers(key, int)]
    if not all(0 <= source < index for source in named):
        raise section.error(f"is layer {index}, so `{key}` must name layers 0 to {index - 1}.", key)
    return named if section.kind == "route" else [index - 1, *named]
