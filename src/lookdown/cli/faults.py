"""Ending a command that cannot go on: one message, an exit code, and no traceback."""

import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from lookdown.errors import LookdownError

_KEPT = "Finished work is kept"
_STOPPED = "stopped. The same command carries on from the last checkpoint."
_SHOW_CURSOR = "\x1b[?25h"
# Only CUDA and NumPy have a class for it. These are the words of PyTorch's CPU allocator, oneDNN, C++,
# OpenCV, ONNX Runtime and the system's loader.
_NO_MEMORY = re.compile(
    r"out of memory|DefaultCPUAllocator|could not create a primitive$|bad_alloc|Insufficient memory"
    r"|(cannot|failed to) allocate memory|failed to map segment",
    re.IGNORECASE,
)
_USERS_MODULE = "lookdown_user_"


def stop_dead_at_ctrl_c() -> None:
    """C++ libraries swallow a KeyboardInterrupt, abort on it or turn it into another error.

    Nothing needs unwinding, since every file is written so that a kill leaves it whole.
    """

    def stop(*_: object) -> NoReturn:
        with suppress(OSError):
            after_bars = f"{_SHOW_CURSOR}\n" if os.isatty(2) else ""
            os.write(2, f"{after_bars}lookdown: {_STOPPED}\n".encode())
        os._exit(130)

    # A shell has its background jobs ignore Ctrl-C.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, stop)


@contextmanager
def explained() -> Iterator[None]:
    """What is not understood here is a bug in lookdown, and keeps its traceback."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        _exit(_STOPPED, 130)
    except (Exception, SystemExit) as error:
        if (message := _explanation(error)) is None:
            raise
        _exit(message, 2)
    finally:
        _drop_unprintable_output()


def _explanation(error: BaseException) -> str | None:
    causes = list(_causes(error))
    if any(map(_is_out_of_memory, causes)):
        return f"Out of memory. {_KEPT}. Give a smaller --batch or --tile, or close other programs."
    place = next(filter(None, map(_place_in_users_file, reversed(causes))), None)
    if isinstance(error, LookdownError):
        return f"{error} See {place}." if place else str(error)
    what = f"{type(error).__name__}: {error}"
    if place:
        return f"Your detector failed at {place}, with {what}. {_KEPT}."
    if isinstance(error, BrokenPipeError):
        return f"The output was closed before all of it was printed. {_KEPT}."
    if isinstance(error, OSError) and error.strerror:
        return (
            f"{f'{error.filename}: ' if error.filename else ''}{error.strerror}. {_KEPT}. "
            "Check the free space and the permissions, then run the command again."
        )
    if any(frame.f_globals.get("__name__") == "torch.autograd" for frame, _ in _frames(error)):
        return f"The detector's backward pass failed with {what} {_KEPT}."
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _frames(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    return traceback.walk_tb(error.__traceback__)


def _is_out_of_memory(error: BaseException) -> bool:
    # Our own messages quote users' text, which may say anything.
    said = not isinstance(error, LookdownError) and _NO_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or bool(said)


def _place_in_users_file(error: BaseException) -> str | None:
    """The deepest line of a file.py:function detector that the error passed through."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in _frames(error)
        if frame.f_globals.get("__name__", "").startswith(_USERS_MODULE)
    ]
    return places[-1] if places else None


def _drop_unprintable_output() -> None:
    """Or Python would try it again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit(message: str, code: int) -> NoReturn:
    print(f"lookdown: {message}", file=sys.stderr)
    sys.exit(code)
