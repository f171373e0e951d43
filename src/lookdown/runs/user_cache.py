"""Small files that stay on this computer, and out of folders that may be shared."""

import contextlib
import os
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.runs.atomic import replacing


def read(name: str) -> bytes | None:
    """None if there is no such file."""
    try:
        return (_folder() / name).read_bytes()
    except OSError:
        return None


def write(name: str, content: bytes) -> None:
    """A read-only home folder, as in many containers, must not stop a run, so a failure is passed over."""
    with contextlib.suppress(LookdownError), replacing(_folder() / name) as file:
        file.write(content)


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lookdown"
