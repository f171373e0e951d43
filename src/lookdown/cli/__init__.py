"""The command line's entry point. This package is the only place that prints an error and exits."""

import ctypes
import platform
import sys
from collections.abc import Sequence

from lookdown.cli import faults

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def _keep_freed_memory() -> None:
    """glibc hands each freed feature map back to the kernel, and faulting it in again slows every step."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def main(arguments: Sequence[str] | None = None) -> None:
    """Without `arguments` this is the program itself, and takes over Ctrl-C."""
    if arguments is None:
        faults.stop_dead_at_ctrl_c()
    _keep_freed_memory()
    with faults.explained():
        from lookdown.cli.dispatch import dispatch

        dispatch(arguments)
