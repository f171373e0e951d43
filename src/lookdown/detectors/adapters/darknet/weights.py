"""Darknet's `.weights`: a short header, then every convolution's float32 values with no names or shapes."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from lookdown.detectors.adapters.darknet.cfg import Section
from lookdown.detectors.adapters.darknet.layers import Convolutional
from lookdown.detectors.adapters.darknet.network import Network
from lookdown.errors import LookdownError

HEADER = struct.pack("<iiiq", 0, 2, 0, 0)
"""Version 0.2.0, and a 64-bit count of the images seen in training."""


def read_weights(network: Network, path: Path) -> None:
    """Fill the network from a file, which must hold exactly its values."""
    data = _after_header(path)
    _check_length(network, path, len(data))
    _fill([tensor for _, tensor in _stored(network)], data)


def read_leading_weights(network: Network, path: Path) -> None:
    """To train from: a file that stops after some layer, or whose last layer is for other classes."""
    data = _after_header(path)
    tensors = [tensor for _, tensor in _stored(network)]
    ends = np.cumsum([4 * tensor.numel() for tensor in tensors]).tolist()
    # A layer's last tensor is its kernel. The last layer has only that and a bias.
    layer_ends = {end: count for count, end in enumerate(ends, start=1) if tensors[count - 1].dim() == 4}
    head_bytes = len(data) - ends[-3]
    anchor_bytes = 4 * (tensors[-1][0].numel() + 1)
    if len(data) in layer_ends:
        _fill(tensors[: layer_ends[len(data)]], data)
    elif head_bytes > 0 and head_bytes % (anchor_bytes * len(network.heads[-1].mask)) == 0:
        _fill(tensors[:-2], data)
    else:
        raise LookdownError(
            f"{path} does not end where a layer of this network does, so it is cut off or is for another "
            "layout or width. Give weights of this layout, or its first layers cut with `darknet partial`."
        )


def _after_header(path: Path) -> bytes:
    data = path.read_bytes()
    major, minor = (int.from_bytes(data[start : start + 4], "little") for start in (0, 4))
    return data[len(HEADER) if major * 10 + minor >= 2 else len(HEADER) - 4 :]


def _fill(tensors: list[Tensor], data: bytes) -> None:
    offset = 0
    for tensor in tensors:
        values = np.frombuffer(data, "<f4", tensor.numel(), offset)
        tensor.detach().copy_(torch.tensor(values).view_as(tensor))
        offset += values.nbytes


def weights_bytes(network: Network) -> bytes:
    """The contents of a `.weights` file for the network."""
    values = (tensor.numpy(force=True).astype("<f4").tobytes() for _, tensor in _stored(network))
    return b"".join([HEADER, *values])


def _check_length(network: Network, path: Path, remaining: int) -> None:
    advice = "Use the .cfg that these weights were trained with, and check that they were copied whole."
    for section, tensor in _stored(network):
        remaining -= 4 * tensor.numel()
        if remaining < 0:
            raise section.error(f"is where {path} runs out of values. {advice}")
    if remaining:
        raise section.error(
            f"is the last layer with weights, but {path} has {remaining:,} more bytes. {advice}"
        )


def _stored(network: Network) -> Iterator[tuple[Section, Tensor]]:
    for layer in network.layers:
        if isinstance(layer, Convolutional):
            norm = layer.norm
            if isinstance(norm, nn.BatchNorm2d):
                tensors = [norm.bias, norm.weight, norm.running_mean, norm.running_var, layer.conv.weight]
            else:
                tensors = [layer.conv.bias, layer.conv.weight]
            yield from ((layer.section, tensor) for tensor in tensors if tensor is not None)
