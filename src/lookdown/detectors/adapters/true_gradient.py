"""Making RT-DETR's gradient the true slope of its scores."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def true_gradient(images: Tensor) -> AbstractContextManager:
    """In the block, nothing is detached. RT-DETR detaches its queries and its reference boxes."""
    return _NothingDetached() if images.requires_grad and torch.is_grad_enabled() else nullcontext()


class _NothingDetached(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.detach:
            return args[0]
        output = func(*args, **(kwargs or {}))
        if func is nn.functional.batch_norm and len(output) == 1:
            # For a single image, torch 2.14 on a CPU misreads the transposed gradient that arrives here.
            output.register_hook(lambda gradient: gradient.clone(memory_format=torch.contiguous_format))
        return output
