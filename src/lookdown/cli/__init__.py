"""The command line's entry point: the only place that prints an error and exits."""

import ctypes
import platform
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from lookdown.cli import commands as commands
from lookdown.cli import field_commands as field_commands
from lookdown.cli import study_commands as study_commands
from lookdown.cli.app import app
from lookdown.errors import LookdownError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def _keep_freed_memory() -> None:
    """glibc hands each freed feature map back to the kernel, and faulting it in again slows every step."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def main(arguments: Sequence[str] | None = None) -> None:
    _keep_freed_memory()
    try:
        app(arguments, exit_on_error=False, result_action="return_value")
    except CycloptsError:
        sys.exit(2)
    except LookdownError as error:
        print(f"lookdown: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("lookdown: stopped. The same command carries on from the last checkpoint.", file=sys.stderr)
        sys.exit(130)
