"""Opening a DETECTOR, whichever kind it is."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from lookdown.detectors.adapters import python, torchvision_zoo
from lookdown.detectors.card import DetectorCard
from lookdown.detectors.defended.detector import filters_of
from lookdown.detectors.defended.loading import base_arguments, with_defence
from lookdown.detectors.fast_copy import networks_in
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.protocols import Detector
from lookdown.detectors.storage import load_detector, read_card
from lookdown.detectors.traits import Traits, traits_of
from lookdown.detectors.weights import made_by_ultralytics, weights_key
from lookdown.errors import LookdownError
from lookdown.runs.keys import file_key, key_of
from lookdown.scenes.detections import Detections

_BY_SUFFIX = {".pt": "ultralytics", ".onnx": "onnx", ".cfg": "darknet"}
_WEIGHTS_SUFFIXES = (".pt", ".pth", ".safetensors", ".ckpt")


@dataclass(eq=False)
class OpenDetector:
    """A detector ready to run. It is also a MAITE object-detection model."""

    name: str
    model: Detector
    device: torch.device
    card: DetectorCard | None = None
    """What `lookdown train` or `lookdown harden` stored with it."""
    file: Path | None = None
    source: str | None = None
    """DETECTOR as it was given. None for a Python object."""
    base: "OpenDetector | None" = None
    """What a defended detector's folder was built on."""

    def __post_init__(self) -> None:
        if isinstance(self.card, dict):  # For callers that have yet to move to DetectorCard.
            self.card = DetectorCard(**self.card)

    @property
    def traits(self) -> Traits:
        return traits_of(self.model)

    @cached_property
    def key(self) -> str:
        contents = self.file and file_key(self.file)
        running = [getattr(self.model, name, None) for name in ("input_px", "tile_px", "end_to_end")]
        running += [getattr(each, "settings", repr(each)) for each in filters_of(self.model)]
        running += [self.base.key] if self.base else []
        return key_of(weights_key(networks_in(self.model)), contents, list(self.model.classes), running)

    @property
    def architecture(self) -> Architecture | None:
        """For one of our own models, defended or not."""
        return self.card.architecture if self.card else None

    @property
    def opaque(self) -> bool:
        """True if it could change in ways that its key does not see."""
        if self.base:
            return self.base.opaque
        return self.card is None and (self.file is None or self.file.suffix.lower() in (".py", ".onnx"))

    @property
    def metadata(self) -> dict[str, Any]:
        return {"id": self.name, "index2label": dict(enumerate(self.model.classes))}

    def __call__(self, batch: Sequence[ArrayLike]) -> list[Detections]:
        """CHW images, as floats from 0 to 1 or as bytes."""
        images = (torch.as_tensor(i if torch.is_tensor(i) else np.array(i)).to(self.device) for i in batch)
        scaled = (image / 255 if image.dtype == torch.uint8 else image.float() for image in images)
        with torch.no_grad():
            return [self.model.predict(image[None])[0] for image in scaled]


def open_detector(
    source: Any,
    device: torch.device,
    weights: Path | None = None,
    classes: Sequence[str] | None = None,
    *,
    trust_code: bool = False,
    imgsz: int | Sequence[int] | None = None,
) -> OpenDetector:
    """`source` is DETECTOR as on the command line, or a Python object. `classes` names its labels."""
    if isinstance(source, OpenDetector):
        return source
    if weights and not str(source).startswith("torchvision:"):
        raise LookdownError(f"--weights goes with torchvision:NAME, not with {source}. Leave it out.")
    if isinstance(source, str | Path):
        opened = _open_named(str(source), device, weights, classes)
        opened.source = str(source)
    else:
        name = getattr(source, "__name__", type(source).__name__)
        opened = OpenDetector(name, python.adapt(source, name, classes), device)
    for network in networks_in(opened.model):
        network.to(device)
    return opened


def open_defence_of(original: OpenDetector, folder: Path) -> OpenDetector:
    """Open a folder that was made from `original`, with the consent that was given for that."""
    return open_detector(folder, original.device)


def _open_named(
    name: str, device: torch.device, weights: Path | None, classes: Sequence[str] | None
) -> OpenDetector:
    before, _, after = name.rpartition(":")
    path = Path(name)
    if before == "torchvision":
        return OpenDetector(name, torchvision_zoo.load(after, weights, classes), device, file=weights)
    if name.startswith("hf:"):
        return OpenDetector(name, _through("huggingface", name.removeprefix("hf:"), classes), device)
    if before.endswith(".py"):
        model = python.adapt(python.call_factory(Path(before), after), name, classes)
        return OpenDetector(name, model, device, file=Path(before))
    if after == "end-to-end":
        model = import_module("lookdown.detectors.adapters.ultralytics").load(Path(before), end_to_end=True)
        return OpenDetector(name, _renamed(model, name, classes), device, file=Path(before))
    if path.is_dir():
        return _open_folder(name, device, classes)
    if path.is_file() and _is_state_dict(path):
        return OpenDetector(name, torchvision_zoo.load(None, path, classes), device, file=path)
    if path.is_file() and (adapter := _BY_SUFFIX.get(path.suffix.lower())):
        return OpenDetector(name, _through(adapter, path, classes), device, file=path)
    raise LookdownError(
        f"{name} {'is not a kind of detector that lookdown knows' if path.exists() else 'does not exist'}. "
        "Give a folder made by `lookdown train`, an Ultralytics .pt, an .onnx, a Darknet .cfg, "
        "a torchvision state dict, torchvision:NAME, hf:ID or file.py:function."
    )


def _open_folder(name: str, device: torch.device, classes: Sequence[str] | None) -> OpenDetector:
    folder, base = Path(name), None
    card = read_card(folder)
    if record := card.get("defended"):
        base = _open_base(folder, record["base"], device)
        model = with_defence(folder, record, base.model)
    else:
        model, _ = load_detector(folder)
    return OpenDetector(name, _renamed(model, name, classes), device, DetectorCard.read(folder), base=base)


def _open_base(folder: Path, record: dict[str, Any], device: torch.device) -> OpenDetector:
    source, weights, classes = base_arguments(folder, record)
    try:
        base = open_detector(source, device, weights, classes)
    except LookdownError as error:
        raise LookdownError(f"{folder} is a defence of {source}, which cannot be opened. {error}") from error
    if record["key"] and record["key"] != base.key:
        raise LookdownError(
            f"{folder} is a defence of {source}, which has changed since. Put it back as it was, or run "
            "`lookdown harden` again."
        )
    return base


def _is_state_dict(path: Path) -> bool:
    """Both kinds end in .pt. Only a file that names Ultralytics' classes is handed to it to unpickle."""
    if path.suffix.lower() == ".pt" and zipfile.is_zipfile(path):
        return not made_by_ultralytics(path)
    return path.suffix.lower() in _WEIGHTS_SUFFIXES


def _through(adapter: str, source: str | Path, classes: Sequence[str] | None) -> Any:
    return _renamed(import_module(f"lookdown.detectors.adapters.{adapter}").load(source), source, classes)


def _renamed(model: Any, name: str | Path, classes: Sequence[str] | None) -> Any:
    if classes and len(classes) != len(model.classes):
        raise LookdownError(
            f"{name} has {len(model.classes)} classes, but --detector-classes names {len(classes)}. "
            "Name each one, in the order of its labels."
        )
    if classes:
        model.classes = list(classes)
        model.traits = replace(model.traits, unnamed=False)
    return model
