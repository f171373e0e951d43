"""Telling glibc when to keep freed memory, and when to give it back. Elsewhere this does nothing."""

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
    if _keeping or not _has_glibc():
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


def release_freed_memory() -> None:
    """Small results that outlive a batch split its freed blocks, and the unusable holes add up."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
