"""Noting what a user's code reads while it runs, through Python's audit events (PEP 578)."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from lookdown.detectors.user_code.libraries import OUR_FOLDER, is_users

_READS = ("open", "os.listdir", "os.scandir", "ctypes.dlopen", "sqlite3.connect")
_OUTSIDE_HELP = {
    **dict.fromkeys(("socket.connect", "socket.sendto"), "talks to a service"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"), "runs another program"),
}
_EVENTS = frozenset([*_READS, *_OUTSIDE_HELP])


@dataclass
class Activity:
    """What some code has been seen to do, apart from importing."""

    read: set[Path] = field(default_factory=set)
    """Files that it opened, and folders that it listed."""
    written: set[Path] = field(default_factory=set)
    outside_help: str | None = None
    """How it gets answers that no file here decides, as a phrase such as "talks to a service"."""


_watched: list[tuple[Activity, int]] = []
"""What to fill in, and the thread that is running the code."""


@contextmanager
def watching(activity: Activity) -> Iterator[None]:
    """Adds to `activity` what the code in this block does."""
    _install_hook()
    _watched.append((activity, threading.get_ident()))
    try:
        yield
    finally:
        _watched.pop()


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watched or event not in _EVENTS:
        return
    for activity, thread in list(_watched):
        if not _is_the_codes_doing(sys._getframe(1), thread):
            continue
        if event in _OUTSIDE_HELP:
            activity.outside_help = _OUTSIDE_HELP[event]
        elif isinstance(arguments[0], str | bytes | os.PathLike):
            path = Path(os.path.realpath(os.fsdecode(arguments[0])))
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if is_users(path):
                (activity.written if writes else activity.read).add(path)


def _is_the_codes_doing(frame: FrameType | None, thread: int) -> bool:
    """Not if an import did it: libraries look around as they start. Nor if another thread of ours did."""
    while frame:
        name = frame.f_code.co_filename
        if name.startswith("<frozen importlib"):
            return False
        if not name.startswith("<"):
            path = _resolved(name)
            if is_users(path):
                return True
            if path.is_relative_to(OUR_FOLDER):
                return threading.get_ident() == thread
        frame = frame.f_back
    return True


@functools.cache
def _resolved(name: str) -> Path:
    return Path(name).resolve()
