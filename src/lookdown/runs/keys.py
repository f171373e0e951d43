"""Keys that name a piece of work by its settings and the contents of its inputs."""

import hashlib
import json
from pathlib import Path
from typing import Any


def key_of(*parts: Any) -> str:
    """Parts are JSON values or pydantic models."""
    text = json.dumps(parts, sort_keys=True, default=lambda model: model.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_key(path: Path) -> str:
    """A short hash of the file's contents."""
    return file_digest(path)[:16]


def file_digest(path: Path) -> str:
    """The SHA-256 of the file's contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
