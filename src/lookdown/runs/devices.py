"""Handing numbers to a GPU without waiting for it, and sharing the CPU's part of its work among threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

GPU_KINDS = ("cuda", "mps")
_MOST_THREADS = 8


def to_device(values: Any, to: Tensor | torch.device) -> Tensor:
    """To a device; or to a tensor's, and in its type. `torch.as_tensor` would wait for all queued work."""
    tensor = values if isinstance(values, Tensor) else torch.as_tensor(values)
    if isinstance(to, Tensor):
        tensor, to = tensor.to(to.dtype), to.device
    if to.type == "cuda" and tensor.device.type == "cpu":
        # CUDA may wait all the same unless the memory is pinned. PyTorch holds it until the copy is done.
        return torch.empty_like(tensor, pin_memory=True).copy_(tensor).to(to, non_blocking=True)
    if to.type == "mps" and tensor.dtype == torch.float64:
        tensor = tensor.float()  # Apple's GPUs have no float64.
    # Any other copy must wait: nothing would keep its source alive, or say when its result is there.
    return tensor.to(to)


def in_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, for work such as decoding that releases Python's lock. It must not touch the device."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        yield from pool.map(work, items)
