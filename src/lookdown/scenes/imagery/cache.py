"""Decoded images, kept so that many crops of one file cost one decode."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import numpy as np


class DecodedImages:
    """A cache that drops the least recently used first. The latest image is held whatever its size."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.held_bytes = 0
        self._images: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._latest_unkept: Hashable | None = None
        self._lock = threading.Lock()
        self._turns: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._keeping_all = False

    @contextmanager
    def keeping_all(self) -> Iterator[None]:
        """Within the block, every image is kept, for a loop that comes back to the same images."""
        before = self._keeping_all
        self._keeping_all = True
        try:
            yield
        finally:
            self._keeping_all = before

    def get(self, key: Hashable, decode: Callable[[], np.ndarray], keep: bool) -> np.ndarray:
        """Without `keep`, a new image stays only until the next one is decoded."""
        # Threads that want windows of one huge image take turns, so that only the first decodes it.
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        with turn:
            return self._get(key, decode, keep or self._keeping_all)

    def _get(self, key: Hashable, decode: Callable[[], np.ndarray], keep: bool) -> np.ndarray:
        with self._lock:
            if key in self._images:
                self._images.move_to_end(key)
                if keep and key == self._latest_unkept:
                    self._latest_unkept = None
                return self._images[key]
            self._shrink(at_least=0)  # A huge image goes before the next is decoded, not after.
        pixels = decode()
        with self._lock:
            self._drop(self._latest_unkept)
            self._drop(key)
            self._images[key] = pixels
            self.held_bytes += pixels.nbytes
            self._latest_unkept = None if keep else key
            self._shrink(at_least=1)
        return pixels

    def _shrink(self, at_least: int) -> None:
        """Drop the oldest images until the rest fit, but hold on to `at_least` of them."""
        while self.held_bytes > self.limit_bytes and len(self._images) > at_least:
            self._drop(next(iter(self._images)))

    def _drop(self, key: Hashable) -> None:
        if key in self._images:
            self.held_bytes -= self._images.pop(key).nbytes


DECODED = DecodedImages(200_000_000)
