"""Handing numbers to a GPU without waiting for it."""

from typing import Any

import torch
from torch import Tensor


def to_device(values: Any, to: Tensor | torch.device) -> Tensor:
    """To a device; or to a tensor's, and in its type. `torch.as_tensor` would wait for all queued work."""
    tensor = values if isinstance(values, Tensor) else torch.as_tensor(values)
    if isinstance(to, Tensor):
        tensor, to = tensor.to(to.dtype), to.device
    return tensor.to(to, non_blocking=True)
