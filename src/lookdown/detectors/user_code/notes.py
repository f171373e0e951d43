"""Facts about users' Python files that stay on this computer, and out of folders that may be shared."""

import contextlib
import os
from pathlib import Path

from lookdown.runs.keys import key_of


def remember_place(file: Path) -> None:
    """So that a folder can refer to the file by its `place_key`, which does not give its path away."""
    _write(f"place-{place_key(file)}", os.fsencode(file.resolve()))


def place_key(file: Path) -> str:
    """A hash of where the file is."""
    return key_of(str(file.resolve()))


def recall_place(key: str) -> Path | None:
    """Where the file was, if it was on this computer."""
    note = _folder() / f"place-{key}"
    return Path(os.fsdecode(note.read_bytes())) if note.is_file() else None


def mark_incomplete(key: str) -> None:
    """Records that the code with this key went on to use something that the key does not cover."""
    _write(f"incomplete-{key}", b"")


def is_incomplete(key: str) -> bool:
    """Whether an earlier run found that out."""
    return (_folder() / f"incomplete-{key}").exists()


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lookdown"


def _write(name: str, content: bytes) -> None:
    # A read-only home folder, as in many containers, must not stop a run.
    with contextlib.suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True)
        (_folder() / name).write_bytes(content)
