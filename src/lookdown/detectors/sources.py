"""What the text of a DETECTOR names, which files make it up, and whose code may run."""

import zipfile
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from lookdown.detectors.adapters.onnx.graph import external_data
from lookdown.detectors.adapters.ultralytics import predictor
from lookdown.detectors.weights import made_by_ultralytics
from lookdown.errors import LookdownError

END_TO_END = "end-to-end"
_WEIGHTS_SUFFIXES = (".pt", ".pth", ".safetensors", ".ckpt")
_LIBRARIES = {
    ".pt": ["ultralytics"],
    ".onnx": ["onnxruntime"],
    ".engine": ["ultralytics", "tensorrt"],
    ".tflite": ["ultralytics", "ai_edge_litert"],
}


class Kind(Enum):
    """The ways to give a detector."""

    FOLDER = auto()
    """Made by `lookdown train` or `lookdown harden`."""
    TORCHVISION = auto()
    """`torchvision:NAME`, or a state dict."""
    HUGGING_FACE = auto()
    FUNCTION = auto()
    """`file.py:function`."""
    ULTRALYTICS = auto()
    """A `.pt` checkpoint."""
    PREDICTOR = auto()
    """An export that Ultralytics' own predictor runs."""
    FILE = auto()
    """Any other file, whose suffix picks the adapter."""
    OBJECT = auto()


@dataclass(frozen=True)
class Source:
    """A DETECTOR, parsed."""

    text: str
    kind: Kind
    path: Path | None = None
    """The file or folder that holds it, if that is on this computer."""
    option: str = ""
    """The function, torchvision's name for the model, the id on the Hub, or `end-to-end`."""

    @classmethod
    def parse(cls, text: str, weights: Path | None = None) -> Source:
        """`weights` goes with `torchvision:NAME`. Nothing is unpickled or run."""
        before, _, after = text.rpartition(":")
        if before == "torchvision":
            return cls(text, Kind.TORCHVISION, weights, after)
        if text.startswith("hf:"):
            name = text.removeprefix("hf:")
            local = Path(name).is_dir()
            return (
                cls(text, Kind.HUGGING_FACE, Path(name))
                if local
                else cls(text, Kind.HUGGING_FACE, None, name)
            )
        if before.endswith(".py"):
            return cls(text, Kind.FUNCTION, Path(before), after)
        if after == END_TO_END:
            return cls(text, Kind.ULTRALYTICS, Path(before), after)
        return cls(text, _kind_of(Path(text)), Path(text))

    def moved(self, path: str) -> str:
        """The text of the same detector, with its file or folder at `path`."""
        if self.kind is Kind.HUGGING_FACE:
            return f"hf:{path}"
        return f"{path}:{self.option}" if self.option else path

    @property
    def main_file(self) -> Path | None:
        """None for a folder, or for weights that are downloaded."""
        return self.path if self.path and self.path.is_file() else None

    def companions(self) -> list[Path]:
        """The files besides `main_file` that make up another library's model."""
        path = self.path
        if path is None or self.kind is Kind.FOLDER:
            files = []
        elif self.kind is Kind.HUGGING_FACE:
            files = [
                *path.glob("config.json"),
                *path.glob("*processor_config.json"),
                *path.glob("*.safetensors*"),
            ]
        elif path.is_dir():
            files = [file for file in path.iterdir() if file.suffix in (".xml", ".bin", ".yaml")]
        elif path.suffix.lower() == ".cfg":
            files = [path.with_suffix(".weights"), path.with_suffix(".names")]
        else:
            files = external_data(path) if path.suffix.lower() == ".onnx" else []
        return sorted(file for file in files if file.is_file())

    @property
    def libraries(self) -> list[str]:
        """The modules, besides torch and torchvision, whose version can change its answers."""
        if self.kind is Kind.HUGGING_FACE:
            return ["transformers"]
        if self.path is None or self.kind not in (Kind.ULTRALYTICS, Kind.PREDICTOR, Kind.FILE):
            return []
        return (
            ["ultralytics", "openvino"]
            if self.path.is_dir()
            else _LIBRARIES.get(self.path.suffix.lower(), [])
        )


def _kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if not path.exists():
        raise unknown_detector(path)
    if path.name.lower().endswith(predictor.SUFFIXES):
        return Kind.PREDICTOR
    if path.is_dir():
        return Kind.FOLDER
    # A checkpoint of Ultralytics' and a state dict both end in .pt.
    if suffix == ".pt" and zipfile.is_zipfile(path) and made_by_ultralytics(path):
        return Kind.ULTRALYTICS
    return Kind.TORCHVISION if suffix in _WEIGHTS_SUFFIXES else Kind.FILE


def unknown_detector(path: Path) -> LookdownError:
    """The error that lists the kinds of DETECTOR."""
    return LookdownError(
        f"{path} {'is not a kind of detector that lookdown knows' if path.exists() else 'does not exist'}. "
        "Give a folder made by `lookdown train`, an Ultralytics .pt or export, an .onnx, a Darknet .cfg, "
        "a torchvision state dict, torchvision:NAME, hf:ID or file.py:function."
    )


@dataclass(frozen=True)
class Consent:
    """Whose code may run. By default, only the functions that the user has typed."""

    any_code: bool = False
    """`--trust-code`: also custom layers in a checkpoint, and the Python files that a folder refers to."""
    functions: frozenset[tuple[Path, str]] = frozenset()
    """Each as its file's resolved path and its name."""

    def with_function(self, file: Path, function: str) -> Consent:
        """The user has typed this one."""
        return replace(self, functions=self.functions | {(file.resolve(), function)})

    def covers(self, file: Path, function: str) -> bool:
        """Whether this file may be run and this function called."""
        return self.any_code or (file.resolve(), function) in self.functions
