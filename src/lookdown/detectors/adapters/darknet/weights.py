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

HEADER = struct.pack("<iiiq", 0, 2, 0, 0)
"""Version 0.2.0, and a 64-bit count of the images seen in training."""


def read_weights(network: Network, path: Path) -> None:
    data = path.read_bytes()
    major, minor = (int.from_bytes(data[start : start + 4], "little") for start in (0, 4))
    offset = len(HEADER) if major * 10 + minor >= 2 else len(HEADER) - 4
    _check_length(network, path, len(data) - offset)
    for _, tensor in _stored(network):
        values = np.frombuffer(data, "<f4", tensor.numel(), offset)
        tensor.detach().copy_(torch.tensor(values).view_as(tensor))
        offset += values.nbytes


def weights_bytes(network: Network) -> bytes:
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
