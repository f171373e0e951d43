"""Writing so that a kill or a full disk leaves the old file or the new one, never a part."""

import json
import os
from pathlib import Path
from typing import Any

from lookdown.errors import LookdownError
from lookdown.runs import workers


def write_bytes(path: Path, content: bytes, reported_as: Path | None = None) -> None:
    workers.by_the_first(lambda: _write(path, content, reported_as))


def remove(path: Path) -> None:
    workers.by_the_first(lambda: path.unlink(missing_ok=True))


def _write(path: Path, content: bytes, reported_as: Path | None) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise LookdownError(
            f"Cannot write {reported_as or path}: {error.strerror}. Finished work is kept. "
            "Free some space or choose another place, then run the command again."
        ) from error


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=1, allow_nan=False).encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise LookdownError(f"Cannot read {path}: {error}. Restore the file or make it again.") from error


def check_version(stored: Any, supported: int, path: Path) -> None:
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
    if path.exists():
        raise LookdownError(f"{path} already exists. Give another name, or replace it with --overwrite.")
