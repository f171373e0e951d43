"""Randomness that depends only on the seed and the step, so a resumed loop repeats an unbroken one."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(device: torch.device, *seeds: int) -> Iterator[np.random.Generator]:
    """Yield a generator, and seed torch's global one for the block: torchvision's samplers draw on that."""
    rng = np.random.default_rng(seeds)
    torch_seed = int(rng.integers(2**62))
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_cuda else []):
        torch.default_generator.manual_seed(torch_seed)
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(torch_seed)
        yield rng
