"""Which device to use, how much work fits on it, and whether bfloat16 pays on it."""

from functools import cache

import torch

from lookdown.errors import LookdownError
from lookdown.runs import workers

_CPU_PIXELS = 600_000
"""Past about this many pixels a CPU falls out of its cache and slows down."""
_BYTES_A_PIXEL = 10_000
"""Twice what the largest common detectors hold for a backward pass, so an attack may take twice as many."""


def choose_device(name: str | None) -> torch.device:
    """What `--device` names. With none, a CUDA GPU if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name not in ("cpu", "cuda", "mps") and not (kind in ("cpu", "cuda") and index.isdecimal()):
        raise LookdownError(f"--device {name} is not a device. Use cpu, cuda, cuda:N or mps.")
    if kind == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count() if kind == "cuda" else int(torch.backends.mps.is_available())
    if int(index or 0) >= gpus:
        raise LookdownError(f"--device {name}: PyTorch sees no such GPU here. Use --device cpu.")
    if index and workers.count() > 1:
        raise LookdownError("Under torchrun each worker takes a GPU of its own. Use --device cuda.")
    if kind == "mps":
        if workers.count() > 1:
            raise LookdownError("--device mps works in one process. Run it without torchrun.")
        return torch.device("mps", 0)
    # With no number, each new thread would take the first GPU, and not this worker's own.
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


@cache
def memory_of(gpu: torch.device) -> int:
    """All of a GPU's memory, in bytes. What is free changes, and a resumed run must batch as it did."""
    if gpu.type == "mps":
        return torch.mps.recommended_max_memory()
    return torch.cuda.get_device_properties(gpu).total_memory


def pixels_at_once(device: torch.device) -> int:
    """How many pixels a detector should be given in one batch, without gradients."""
    return _CPU_PIXELS if device.type == "cpu" else memory_of(device) // _BYTES_A_PIXEL


def fast_at_bfloat16(device: torch.device) -> bool:
    """Elsewhere it is emulated, which is far slower than float32, or depends on the system's version."""
    if device.type != "cpu":
        return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    try:
        return torch.cpu._is_avx512_bf16_supported()
    except AttributeError:  # PyTorch has no public way to ask, and may rename this one.
        return False
