"""Naming a device, and sizing batches for it."""

import pytest
import torch

from lookdown import LookdownError
from lookdown.detectors.hardware import choose_device, fast_at_bfloat16
from lookdown.detectors.inference import Inference
from lookdown.runs import workers
from lookdown.scenes.scene import Window
from tests.devices.simulated import simulated_gpu


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:x", "cuda:-1", "mps:1", "0"])
def test_a_name_that_is_no_device_lists_those_that_are(name):
    with pytest.raises(LookdownError, match="Use cpu, cuda, cuda:N or mps"):
        choose_device(name)


@pytest.mark.parametrize("name", ["cuda:1", "mps"])
def test_a_gpu_that_is_not_there(name):
    with simulated_gpu("cuda"), pytest.raises(LookdownError, match="sees no such GPU"):
        choose_device(name)


def test_a_workers_gpu_has_its_number_so_that_other_threads_find_it(monkeypatch):
    with simulated_gpu("cuda"), monkeypatch.context() as patched:
        patched.setattr(torch.cuda, "current_device", lambda: 3)
        assert choose_device("cuda") == torch.device("cuda", 3)


def test_mps_works_alone_and_in_float32(monkeypatch):
    with simulated_gpu("mps"):
        assert not fast_at_bfloat16(choose_device("mps"))
        monkeypatch.setattr(workers, "count", lambda: 2)
        with pytest.raises(LookdownError, match="without torchrun"):
            choose_device("mps")


@pytest.mark.parametrize(("kind", "gigabytes", "images"), [("cuda", 4, 1), ("mps", 24, 5), ("cuda", 80, 19)])
def test_batches_follow_the_gpus_memory(kind, gigabytes, images):
    with simulated_gpu(kind, gigabytes * 10**9):
        assert Inference(choose_device(kind)).batch_size(object(), Window(0, 0, 640, 640)) == images
