"""A GPU gets exactly the pixels that a CPU gets, and each image is decoded for it once."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from lookdown.detectors.feeding import KeptImages, one_ahead, read_batch
from lookdown.detectors.hardware import choose_device
from lookdown.physics.sensor import compressed
from lookdown.runs.devices import in_threads
from lookdown.scenes.imagery.cache import DecodedImages
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene, Window

SIDE = 32
CPU = torch.device("cpu")


def noise_scenes(count, deep=False):
    pixels = np.random.default_rng(0).random((count, SIDE, SIDE, 3), np.float32)
    stored = pixels if deep else (pixels * 256).astype(np.uint8)
    return [Scene(n, str(n), str(n), ArrayRaster(each)) for n, each in enumerate(stored)]


@pytest.fixture
def reads(monkeypatch):
    """The window of each read."""
    windows, read = [], ArrayRaster.read
    monkeypatch.setattr(
        ArrayRaster, "read", lambda self, window: windows.append(window) or read(self, window)
    )
    return windows


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
def test_kept_images_are_exact_and_are_read_once(gpu, reads):
    scenes = [*noise_scenes(2), *noise_scenes(1, deep=True)]
    windows = [Window(n, 2 * n, 20, 16) for n in range(3)]
    expected = read_batch(scenes, windows, CPU)
    reads.clear()
    for count in (2, 3, 3):
        batch = read_batch(scenes[:count], windows[:count], choose_device(gpu))
        assert not batch.is_cpu and torch.equal(batch.cpu(), expected[:count])
    assert reads == [scenes[0].window] * 3


def test_images_beyond_the_budget_are_sent_by_window_until_there_is_room(gpu, reads):
    budget = 14 * SIDE**2
    kept = KeptImages(torch.device(gpu), budget)
    scenes, window = noise_scenes(2), Window(3, 4, 8, 8)
    expected = read_batch(scenes, [window] * 2, CPU)
    reads.clear()
    for _ in range(2):
        assert torch.equal(kept.read(scenes, [window] * 2).cpu(), expected)
    assert reads == [scenes[0].window, window, window] and kept.free_bytes == budget - 3 * SIDE**2
    scenes = [replace(scene) for scene in scenes]
    assert kept.free_bytes == budget


def test_jpeg_is_the_same_from_a_gpu(gpu):
    scenes = noise_scenes(5, deep=True)
    images, qualities = read_batch(scenes, [scenes[0].window] * 5, CPU), [10, 30, 50, 70, 90]
    assert torch.equal(compressed(images.to(gpu), qualities).cpu(), compressed(images, qualities))


def test_the_next_batch_is_prepared_while_this_one_is_in_use_and_no_more():
    begun = [threading.Event() for _ in range(4)]

    def prepare(number):
        begun[number].set()
        return 6 // (2 - number)

    prepared = one_ahead(prepare, range(4))
    assert next(prepared) == 3
    assert begun[1].wait(10) and not begun[2].is_set()
    assert next(prepared) == 6
    with pytest.raises(ZeroDivisionError):
        next(prepared)


def test_threads_that_want_one_image_decode_it_once():
    cache, decodes = DecodedImages(1000), []

    def decode():
        decodes.append(1)
        time.sleep(0.05)
        return np.zeros(10)

    assert len(list(in_threads(lambda _: cache.get("file", decode, keep=True), range(4)))) == 4
    assert len(decodes) == 1
