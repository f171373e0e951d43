"""Randomness that depends only on the seed and the step, so a resumed loop repeats an unbroken one."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from lookdown.runs.devices import GPU_KINDS


@contextmanager
def seeded(device: torch.device, *seeds: int) -> Iterator[np.random.Generator]:
    """Yield a generator, and seed torch's global one for the block: torchvision's samplers draw on that."""
    rng = np.random.default_rng(seeds)
    torch_seed = int(rng.integers(2**62))
    gpus = [device] if device.type in GPU_KINDS else []
    with torch.random.fork_rng(gpus, device_type="mps" if device.type == "mps" else "cuda"):
        torch.default_generator.manual_seed(torch_seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(torch_seed)
        if device.type == "mps":
            torch.mps.manual_seed(torch_seed)
        yield rng
