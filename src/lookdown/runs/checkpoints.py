"""The state of a long loop, saved often enough that a kill loses little. No pickles."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.runs import workers
from lookdown.runs.atomic import check_version, remove, write_bytes

FORMAT_VERSION = 1
SAVE_EVERY_S = 15.0
State = Json
"""What is written to a checkpoint: JSON, in which a tensor may stand for a value."""


class Checkpoint:
    """Holds nested dicts and lists of tensors and JSON values. With no path it holds nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._saved_at = time.monotonic()

    def load(self) -> State | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                stored = json.loads(file.metadata()["state"])
                check_version(stored, FORMAT_VERSION, self.path)
                return _restore(stored["state"], lambda name: file.get_tensor(name).clone())
        except safetensors.SafetensorError as error:
            raise LookdownError(f"{self.path} is damaged ({error}). Delete it to redo that step.") from error

    def save_if_due(self, state: Callable[[], State]) -> None:
        due = time.monotonic() - self._saved_at >= SAVE_EVERY_S
        if self.path is None or not workers.gathered(due, "at a checkpoint")[0]:
            return
        tensors: dict[str, torch.Tensor] = {}
        stored = {"format_version": FORMAT_VERSION, "state": _flatten(state(), tensors)}
        write_bytes(self.path, safetensors.torch.save(tensors, {"state": json.dumps(stored)}))
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        if self.path is not None:
            remove(self.path)


def _flatten(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"tensor": name}
    if isinstance(value, dict):
        # As pairs, since an optimiser's keys are integers and JSON's are not.
        return {"pairs": [[key, _flatten(item, tensors)] for key, item in value.items()]}
    return [_flatten(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _restore(value: Any, tensor: Callable[[str], torch.Tensor]) -> Any:
    if isinstance(value, dict) and "tensor" in value:
        return tensor(value["tensor"])
    if isinstance(value, dict):
        return {key: _restore(item, tensor) for key, item in value["pairs"]}
    return [_restore(item, tensor) for item in value] if isinstance(value, list) else value
