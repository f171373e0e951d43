"""From an Ultralytics checkpoint, or a network in memory, to a detector."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypedDict

import torch
from torch import nn

from lookdown.detectors.adapters.ultralytics.base import UltralyticsDetector
from lookdown.detectors.adapters.ultralytics.library import import_ultralytics
from lookdown.detectors.adapters.ultralytics.rt_detr import RtDetrDetector
from lookdown.detectors.adapters.ultralytics.yolo import YoloDetector
from lookdown.detectors.weights import made_by_ultralytics
from lookdown.errors import LookdownError

_PROBE_PX = 64


class CheckpointContents(TypedDict, total=False):
    """The entries of Ultralytics' checkpoint that lookdown reads. `ema` is the running average of `model`."""

    model: Any
    ema: Any
    train_args: Mapping[str, object]
    modelopt: object
    version: str
    license: str
    docs: str


def load(path: str | Path, end_to_end: bool = False, trust_code: bool = False) -> UltralyticsDetector:
    """Open a checkpoint. Unless `trust_code`, only the classes on Ultralytics' own allow-list are rebuilt.

    A model with two heads is deployed with NMS on the one-to-many head, as Ultralytics does by default.
    `end_to_end` is its `nms=False`, and picks the other head.
    """
    path = Path(path)
    _check_origin(path)
    checkpoint = unpickled(path, trust_code)
    model = checkpoint.get("ema") or checkpoint.get("model")
    if not isinstance(model, nn.Module):
        raise LookdownError(f"{path} holds no model. Give a checkpoint that Ultralytics saved, as best.pt.")
    model.float()
    if quantisation := checkpoint.get("modelopt"):
        if not trust_code:
            raise _needs_trust(path, "is restored by NVIDIA's ModelOpt, which no allow-list covers")
        import_ultralytics().nn.tasks.restore_qat(model, quantisation)
    return as_detector(model, checkpoint.get("train_args") or {}, str(path), end_to_end)


def as_detector(model: Any, settings: Mapping[str, Any], name: str, end_to_end: bool) -> UltralyticsDetector:
    """Takes the network over. `settings` are those that it was trained with, such as `imgsz`."""
    ultralytics = import_ultralytics()
    modules = ultralytics.nn.modules
    head = model.model[-1]
    kind = type(head).__name__
    if not isinstance(head, modules.Detect | modules.RTDETRDecoder):
        raise LookdownError(
            f"{name} gives no boxes: its head is {kind}. Give a model for detect, obb, segment or pose."
        )
    if (channels := model.yaml.get("channels", 3)) not in (1, 3):
        raise LookdownError(f"{name} takes {channels} channels, and lookdown's images are RGB or grey.")
    model.args = SimpleNamespace(**{**ultralytics.utils.DEFAULT_CFG_DICT, **settings})
    # Its exporter reads the task.
    tasks = {"obb": modules.OBB, "segment": modules.Segment, "pose": modules.Pose}
    model.task = next((task for task, its_head in tasks.items() if isinstance(head, its_head)), "detect")
    model.end2end = end_to_end
    model.eval().requires_grad_(False)
    adapter = YoloDetector if isinstance(head, modules.Detect) else RtDetrDetector
    refusal = LookdownError(
        f"lookdown cannot run the {kind} head of {name} as Ultralytics {ultralytics.__version__} does. "
        "Export it to ONNX, or call it in a function of your own and give file.py:function."
    )
    pixels = torch.rand(1, channels, _PROBE_PX, _PROBE_PX, generator=torch.Generator().manual_seed(0))
    try:
        detector = adapter(model.fuse(verbose=False)).eval()
        with torch.no_grad():
            agrees = detector.agrees_with_ultralytics(pixels)
    except Exception as error:  # A custom layer, or a newer Ultralytics, can raise anything.
        raise refusal from error
    if not agrees:
        raise refusal
    return detector


def _check_origin(path: Path) -> None:
    try:
        theirs = made_by_ultralytics(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise LookdownError(f"Cannot read {path}: {error}. Give a whole Ultralytics checkpoint.") from error
    if not theirs:
        raise LookdownError(
            f"{path} is not an Ultralytics checkpoint: it may be a bare state dict, or from the old yolov5 "
            "repository. Build the model and load these weights in a function, and give file.py:function."
        )


def unpickled(path: Path, trust_code: bool) -> CheckpointContents:
    """All that a checkpoint holds. Unless `trust_code`, only allow-listed classes are rebuilt."""
    tasks = import_ultralytics().nn.tasks
    # Ultralytics drops apostrophes from a path and renames yolov5 files, then goes online for the result.
    with tempfile.TemporaryDirectory() as folder, _allow_list_restored():
        plain = shutil.copyfile(path, Path(folder, "checkpoint.pt"))
        try:
            return tasks.torch_safe_load(plain, safe_only=not trust_code)[0]
        except Exception as error:  # A pickle can raise anything.
            if not trust_code:
                raise _needs_trust(path, _what_was_refused(plain)) from error
            cause = str(error).replace(str(plain), path.name)
            raise LookdownError(
                f"Ultralytics cannot load {path}: {cause}\nInstall the packages that it was trained with."
            ) from error


@contextmanager
def _allow_list_restored() -> Iterator[None]:
    """Ultralytics leaves its classes on PyTorch's allow-list, where a later file could call them."""
    before = torch.serialization.get_safe_globals()
    try:
        yield
    finally:
        torch.serialization.clear_safe_globals()
        torch.serialization.add_safe_globals(before)


def _what_was_refused(path: Path) -> str:
    """Read while Ultralytics' classes are still allowed, so that only the others are named."""
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    except Exception:  # The scan gives up on a damaged or unusual pickle.
        names = []
    if names:
        return f"asks for {', '.join(sorted(names)[:3])}, which Ultralytics' allow-list does not cover"
    return "is damaged, or holds more than Ultralytics' allow-list covers"


def _needs_trust(path: Path, cause: str) -> LookdownError:
    return LookdownError(
        f"{path} {cause}. Opening it could run code. If you trust whoever made it, add --trust-code."
    )
