"""Facts about users' Python files that stay on this computer, and out of folders that may be shared."""

import os
from pathlib import Path

from lookdown.runs import user_cache
from lookdown.runs.keys import key_of


def remember_place(file: Path) -> None:
    """So that a folder can refer to the file by its `place_key`, which does not give its path away."""
    user_cache.write(f"place-{place_key(file)}", os.fsencode(file.resolve()))


def place_key(file: Path) -> str:
    """A hash of where the file is."""
    return key_of(str(file.resolve()))


def recall_place(key: str) -> Path | None:
    """Where the file was, if it was on this computer."""
    note = user_cache.read(f"place-{key}")
    return Path(os.fsdecode(note)) if note else None


def mark_incomplete(key: str) -> None:
    """Records that the code with this key went on to use something that the key does not cover."""
    user_cache.write(f"incomplete-{key}", b"")


def is_incomplete(key: str) -> bool:
    """Whether an earlier run found that out."""
    return user_cache.read(f"incomplete-{key}") is not None
