"""Keeping freed memory for the length of a loop."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 1 << 30}
# Where glibc's own tuning ends up in a program with large arrays. Any call to mallopt turns that tuning off.
_USUAL = {_MMAP_MAX: 65_536, _MMAP_THRESHOLD: 1 << 25, _TRIM_THRESHOLD: 1 << 26}
_keeping = False


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc hands each freed feature map back to the kernel, and faulting it in again slows every step."""
    global _keeping
    if _keeping or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, _keeping = ctypes.CDLL(None), True
    try:
        for setting in _KEEPING.items():
            libc.mallopt(*setting)
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        _keeping = False
