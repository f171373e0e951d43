"""Writing so that a kill or a full disk leaves the old file or the new one, never a part."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lookdown.errors import LookdownError
from lookdown.runs import workers


def write_bytes(path: Path, content: bytes, reported_as: Path | None = None) -> None:
    """Write a whole file. An error names `reported_as`, where the file itself is only a temporary one."""

    def write() -> None:
        with replacing(path, reported_as) as file:
            file.write(content)

    workers.by_the_first(write)


def remove(path: Path) -> None:
    """Delete a file if it is there."""
    workers.by_the_first(lambda: path.unlink(missing_ok=True))


@contextmanager
def replacing(path: Path, reported_as: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing_to(path.parent, reported_as or path):
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def writing_to(folder: Path, reported_as: Path | None = None) -> Iterator[None]:
    """Make the folder, and explain any failure to write in it during the block."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise LookdownError(
            f"Cannot write {reported_as or folder}: {error.strerror}. Finished work is kept. "
            "Free some space or choose another place, then run the command again."
        ) from error


def write_json(path: Path, value: Any) -> None:
    """Write a whole JSON file."""
    write_bytes(path, json.dumps(value, indent=1, allow_nan=False).encode())


def read_json(path: Path) -> Any:
    """Read a JSON file that lookdown wrote."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise LookdownError(f"Cannot read {path}: {error}. Restore the file or make it again.") from error


def check_version(stored: Any, supported: int, path: Path) -> None:
    """Raise unless the stored value has the format version that this code reads."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if version != supported:
        raise LookdownError(
            f"{path} has format version {version}, and this lookdown reads version {supported}. "
            "Upgrade lookdown, or check that lookdown made the file."
        )


def check_writable(path: Path) -> None:
    """Find out before the long work, not after it."""
    probe = path.with_name(f".{path.name}.{os.getpid()}.probe.partial")
    write_bytes(probe, b"", reported_as=path.parent)
    remove(probe)


def refuse_to_overwrite(path: Path) -> None:
    """Raise if the file is already there."""
    if path.exists():
        raise LookdownError(f"{path} already exists. Give another name, or replace it with --overwrite.")
