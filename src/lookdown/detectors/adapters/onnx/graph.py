"""An ONNX file: its session, its metadata and the files that hold its weights."""

import ast
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.adapters.resizing import Size
from lookdown.errors import LookdownError, import_extra

INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")
"""How protobuf writes the key `location`, and the length of its value. Reading needs no `onnx` package."""


def external_data(path: Path) -> list[Path]:
    """The files that a graph keeps its weights in. One outside the graph's own folder is refused."""
    content, names = path.read_bytes(), set()
    for match in _LOCATION.finditer(content):
        length = sum((byte & 0x7F) << (7 * place) for place, byte in enumerate(match[1]))
        names.add(Path(os.fsdecode(content[match.end() : match.end() + length])))
    for name in names:
        if name.is_absolute() or ".." in name.parts:
            raise LookdownError(
                f"{path} reads its weights from {name}, outside its own folder. Export it again, with its "
                "data in the file or beside it."
            )
    return sorted(path.parent / name for name in names)


class Graph:
    """An ONNX Runtime session whose first input is images."""

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, when the library starts.
        runtime = import_extra("onnxruntime", "onnx")
        runtime.disable_telemetry_events()
        self.path = path
        external_data(path)
        try:
            self.session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise LookdownError(f"ONNX Runtime cannot load {path}: {error}\nExport it again.") from error
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.inputs, self.outputs = self.session.get_inputs(), self.session.get_outputs()
        if len(self.inputs) != 1 or self.inputs[0].type not in INPUT_TYPES:
            raise self.unrecognised()
        self.shape = [side if isinstance(side, int) else None for side in self.inputs[0].shape]
        if len(self.shape) not in (3, 4) or self.shape[-3] not in (1, 3, None):
            raise self.unrecognised()

    def __deepcopy__(self, memo: Any) -> Graph:
        """A session cannot be copied, and has no state to keep apart."""
        return self

    @property
    def fixed_size(self) -> Size | None:
        """None for a graph that takes images of any size."""
        height, width = self.shape[-2:]
        return (height, width) if height and width else None

    def run(self, pixels: Tensor) -> list[Tensor]:
        """All the graph's outputs, on the CPU."""
        images = self.inputs[0]
        feed = {images.name: np.ascontiguousarray(pixels.numpy(force=True), INPUT_TYPES[images.type])}
        try:
            return [torch.from_numpy(output) for output in self.session.run(None, feed)]
        except Exception as error:
            raise LookdownError(
                f"{self.path} fails on an input of shape {list(pixels.shape)}: {error}\n"
                "Export it again with a fixed input size."
            ) from error

    def literal(self, key: str) -> Any:
        """Ultralytics writes metadata as Python literals."""
        try:
            return ast.literal_eval(self.metadata[key])
        except (KeyError, ValueError, SyntaxError) as error:
            raise LookdownError(
                f"{self.path} has no readable `{key}` in its metadata. Export it again."
            ) from error

    def class_names(self) -> list[str]:
        """From the metadata's `names`, which is a list or a dict by label."""
        names = self.literal("names")
        names = dict(enumerate(names)) if isinstance(names, list) else names
        return [str(names.get(label, label)) for label in range(max(names) + 1)]

    def unrecognised(self) -> LookdownError:
        """The error for a graph whose outputs we cannot decode."""

        def describe(values: list[Any]) -> str:
            return ", ".join(f"{value.name} {value.type} {value.shape}" for value in values)

        return LookdownError(
            f"{self.path} is not a detector exported by Ultralytics, or a torchvision detector exported "
            f"for one image. It takes {describe(self.inputs)} and gives {describe(self.outputs)}. "
            "Decode these in a function of your own and give file.py:function."
        )
