"""These tests run on a real GPU where there is one, and otherwise on the simulated one."""

from contextlib import nullcontext

import pytest
import torch

from lookdown import progress
from lookdown.detectors.hardware import choose_device
from tests.devices.simulated import simulated_gpu

_IS_PRESENT = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}


@pytest.fixture
def gpu(request):
    """The name of a CUDA GPU, or of the kind that the test is parametrised with."""
    kind = getattr(request, "param", "cuda")
    with nullcontext() if _IS_PRESENT[kind]() else simulated_gpu(kind):
        yield str(choose_device(kind)) if kind == "cuda" else kind


@pytest.fixture
def in_float32(monkeypatch):
    """Without bfloat16 and TF32, a GPU's numbers can be compared with a CPU's."""
    monkeypatch.setattr("lookdown.attacks.victim.fast_at_bfloat16", lambda device: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture
def said(monkeypatch):
    """The messages of the tricks that step aside."""
    messages = []
    monkeypatch.setattr(progress, "say", messages.append)
    return messages
