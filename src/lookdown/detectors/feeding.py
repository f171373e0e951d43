"""Bringing scenes' pixels to a detector, so that a GPU waits as little as possible for decoding.

An attack draws the same training images thousands of times, and an audit scores the same test images under
every treatment. So a GPU keeps them, and each is decoded and sent once.
"""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.hardware import memory_of
from lookdown.physics.tensors import from_8_bit
from lookdown.runs.devices import GPU_KINDS, in_threads, to_device
from lookdown.scenes.scene import Scene, Window

_SHARE_OF_MEMORY = 0.2
_MOST_PIXELS_KEPT = 4096**2
"""A larger scene is read by window, as on a CPU."""
_FLOAT_BYTES_A_PIXEL = 12


def read_batch(scenes: Sequence[Scene], windows: Sequence[Window], device: torch.device) -> Tensor:
    """A window of each scene, as float32 [B, 3, H, W] on the device. The windows are of one size."""
    if device.type in GPU_KINDS:
        return kept_on(device).read(scenes, windows)
    read = [scene.read(window) for scene, window in zip(scenes, windows, strict=True)]
    return to_device(np.stack(read), device)


class KeptImages:
    """Whole scenes on a GPU, exactly as they read. Each stays for as long as its `Scene` is in use.

    Once the budget is spent, other scenes are sent by window each time. Dropping some to make room would
    gain nothing: an attack draws at random, and scoring goes round in a circle.
    """

    def __init__(self, device: torch.device, budget_bytes: int) -> None:
        self.device = device
        self.free_bytes = budget_bytes
        self._images: weakref.WeakKeyDictionary[Scene, Tensor] = weakref.WeakKeyDictionary()

    def read(self, scenes: Sequence[Scene], windows: Sequence[Window]) -> Tensor:
        """As `read_batch`."""
        self._keep(scenes)
        views = list(zip(scenes, windows, strict=True))
        kept = [self._images.get(scene) for scene in scenes]
        others = [view for view, image in zip(views, kept, strict=True) if image is None]
        read = in_threads(lambda view: view[0].read(view[1]), others)
        parts = []
        for image, (x, y, width, height) in zip(kept, windows, strict=True):
            if image is None:
                parts.append(to_device(next(read), self.device))
            else:
                parts.append(image[:, y : y + height, x : x + width])
        if all(part.dtype == torch.uint8 for part in parts):
            return from_8_bit(torch.stack(parts))
        return torch.stack([from_8_bit(part) if part.dtype == torch.uint8 else part for part in parts])

    def _keep(self, scenes: Sequence[Scene]) -> None:
        """Send those that are new and are sure to fit."""
        chosen = []
        room = self.free_bytes
        for scene in dict.fromkeys(scenes):
            pixels = scene.width * scene.height
            if scene not in self._images and pixels <= min(_MOST_PIXELS_KEPT, room / _FLOAT_BYTES_A_PIXEL):
                chosen.append(scene)
                room -= pixels * _FLOAT_BYTES_A_PIXEL
        for scene, image in zip(chosen, in_threads(_compact, chosen), strict=True):
            self._images[scene] = to_device(image, self.device)
            self.free_bytes -= image.nbytes
            weakref.finalize(scene, self._release, image.nbytes)

    def _release(self, size_bytes: int) -> None:
        self.free_bytes += size_bytes


@cache
def kept_on(gpu: torch.device) -> KeptImages:
    """One store for each GPU, so that all the detectors of a study share its images and its budget."""
    return KeptImages(gpu, int(_SHARE_OF_MEMORY * memory_of(gpu)))


def _compact(scene: Scene) -> np.ndarray:
    """The whole scene [3, H, W]: in 8 bits if that loses nothing, or else in float32."""
    pixels = scene.read()
    levels = np.rint(pixels * 255).astype(np.uint8)
    return levels if np.array_equal(levels / np.float32(255), pixels) else pixels


def one_ahead[Item, Result](prepare: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with the next item prepared in another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        preparing: deque[Future[Result]] = deque()
        for item in items:
            preparing.append(thread.submit(prepare, item))
            if len(preparing) > 1:
                yield preparing.popleft().result()
        if preparing:
            yield preparing.popleft().result()
