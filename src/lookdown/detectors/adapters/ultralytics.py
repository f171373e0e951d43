"""Ultralytics `.pt` detectors: YOLOv8, YOLO11, and YOLOv10 and YOLO26 with either of their heads."""

import contextlib
import copy
import functools
import logging
import math
import os
import shutil
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.ops import box_convert

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Fit, letterbox, size_of
from lookdown.detectors.adapters.selection import best_class, every_class, select
from lookdown.detectors.protocols import Candidates
from lookdown.detectors.traits import OldTraitNames, Traits
from lookdown.detectors.weights import made_by_ultralytics
from lookdown.errors import LookdownError, import_extra
from lookdown.scenes.detections import Detections

NMS_IOU = 0.7
DETECTION_HEADS = ("Detect", "v10Detect")


class UltralyticsDetector(OldTraitNames, nn.Module):
    """Runs the deployed branch of the head itself.

    The head's own forward pass caches anchors, decodes boxes in the network's precision and, in
    training, cuts the end-to-end branch off from the image.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.classes = [str(model.names[label]) for label in range(len(model.names))]
        unnamed = self.classes == label_numbers(len(self.classes))
        self.end_to_end = bool(model.end2end)
        self.strides = [int(stride) for stride in model.stride]
        self.stride = max(*self.strides, 32)
        sides = np.broadcast_to(model.args.imgsz, 2)
        height, width = (math.ceil(side / self.stride) * self.stride for side in sides)
        self.size = height, width
        self.traits = Traits(input_px=max(self.size), unnamed=unnamed, safe_in_bfloat16=True)

    def predict(self, images: Tensor) -> list[Detections]:
        fit = self._fit(images)
        boxes, scores = self._decode(self(fit.deployed(images)), fit)
        choose, iou = (every_class, None) if self.end_to_end else (best_class, NMS_IOU)
        found = (select(*choose(*image), iou) for image in zip(boxes, scores, strict=True))
        # The end-to-end head gives no more boxes than it has cells.
        return [detections[: boxes.shape[1]].clipped(*fit.source[::-1]) for detections in found]

    def candidates(self, images: Tensor) -> Candidates:
        return Candidates(*self._decode(self.features(images), self._fit(images)))

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        fit, outputs = self._fit(images), self.features(images)
        # A criterion is bound to a device and is cheap to make, so none is kept.
        criterion = self.model.init_criterion()
        criterion = getattr(criterion, "one2one" if self.end_to_end else "one2many", criterion)
        if self.losses_by_image:
            _normalise_by_image(criterion)
        with torch.autocast(images.device.type, enabled=False):
            terms, _ = criterion.loss(outputs, _batch(targets, fit))
        names = ("box", "class", "dfl" if criterion.use_dfl else "l1")
        return dict(zip(names, terms / len(images), strict=True))

    def take_shortcuts(self) -> None:
        self.traits, self.reaches = replace(self.traits, losses_by_image=True), dict[Any, Any]()

    def features(self, images: Tensor) -> dict[str, Any]:
        return self(self._fit(images).differentiable(images))

    def forward(self, pixels: Tensor) -> dict[str, Any]:
        """The deployed branch's logits in float32, laid out as Ultralytics' criterion takes them."""
        *body, head = self.model.model
        outputs = [pixels]  # Shifts indices by one, so that the first layer's "previous" is the image.
        for layer in body:
            outputs.append(layer(_inputs(outputs, layer.f)))
        levels = _inputs(outputs, head.f)
        logits = head.forward_head(levels, **(head.one2one if self.end_to_end else head.one2many))
        # The criterion reads only these maps' size, and lays its anchors in their precision.
        grids = [level[:0].float() for level in levels]
        return {"boxes": logits["boxes"].float(), "scores": logits["scores"].float(), "feats": grids}

    def _fit(self, images: Tensor) -> Fit:
        return letterbox(size_of(images), self.size, self.stride)

    def _decode(self, outputs: dict[str, Any], fit: Fit) -> tuple[Tensor, Tensor]:
        """Boxes [B, N, 4] in the image's pixels and class scores [B, N, classes]."""
        from ultralytics.utils.tal import make_anchors

        centres, strides = make_anchors(outputs["feats"], self.strides)
        reach = _expected_reach(outputs["boxes"].detach().unflatten(1, (4, -1))).mT
        boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1) * strides
        return fit.to_source(boxes), outputs["scores"].mT.sigmoid()


def _normalise_by_image(criterion: Any) -> None:
    """Makes a batch's losses the mean of those that its images would have alone."""
    weights: list[Tensor] = []

    def note(_: Any, __: Any, assigned: tuple[Tensor, ...]) -> None:
        each = assigned[2].sum((1, 2), keepdim=True)
        weights.append(each.sum().clamp(min=1) / each.clamp(min=1) / len(each))

    criterion.assigner.register_forward_hook(note)
    criterion.bce.register_forward_hook(lambda _, __, losses: losses * weights[-1])
    criterion.bbox_loss.register_forward_pre_hook(
        lambda _, given: (*given[:4], given[4] * weights[-1], *given[5:])
    )


def _inputs(outputs: list[Tensor], sources: int | list[int]) -> Any:
    if isinstance(sources, int):
        return outputs[sources if sources < 0 else sources + 1]
    return [_inputs(outputs, source) for source in sources]


def _expected_reach(bins: Tensor) -> Tensor:
    """[B, 4, bins, N] to each side's distance in cells. A head with one bin gives the distance itself."""
    if bins.shape[2] == 1:
        return bins[:, :, 0]
    return (bins.softmax(dim=2) * torch.arange(bins.shape[2], device=bins.device)[:, None]).sum(dim=2)


def _batch(targets: Sequence[Detections], fit: Fit) -> dict[str, Tensor]:
    joined = Detections.join(targets)
    return {
        "batch_idx": torch.repeat_interleave(torch.tensor([len(target) for target in targets])).float(),
        "cls": torch.tensor(joined.labels).float(),
        "bboxes": box_convert(fit.to_fractions(torch.tensor(joined.boxes)), "xyxy", "cxcywh"),
    }


def load(path: str | Path, end_to_end: bool = False) -> UltralyticsDetector:
    """Open a checkpoint. It is a pickle, which Ultralytics runs: open only files that you trust.

    A model with two heads is deployed with NMS on the one-to-many head, as Ultralytics does by default.
    `end_to_end` is its `nms=False`, and picks the other head.
    """
    path = Path(path)
    _check_origin(path)
    model = _read(path)
    head = type(model.model[-1]).__name__
    if head not in DETECTION_HEADS or model.yaml.get("channels", 3) != 3:
        raise LookdownError(
            f"{path} is not a plain YOLO detector for RGB images: its head is {head}. "
            "Give a model trained with `yolo detect train`, or wrap this one in file.py:function."
        )
    model.args = SimpleNamespace(**model.args)
    model.end2end = end_to_end
    return UltralyticsDetector(model.fuse(verbose=False)).eval()


def onnx_graph(detector: UltralyticsDetector) -> bytes:
    """What `yolo export format=onnx dynamic=True` writes, for the deployed head."""
    model = copy.deepcopy(detector.model).cpu()
    model.names, model.args = dict(enumerate(detector.classes)), {"data": ""}
    options = {"format": "onnx", "imgsz": list(detector.size), "dynamic": True, "simplify": False}
    options |= {"device": "cpu", "batch": 1} | ({"nms": False} if detector.end_to_end else {})
    with tempfile.TemporaryDirectory() as folder, _process_state_kept():
        warnings.simplefilter("ignore")
        model.pt_path = str(Path(folder, "model.pt"))  # The graph is written beside it.
        exporter = import_extra("ultralytics.engine.exporter", "ultralytics").Exporter(overrides=options)
        return Path(exporter(model=model)).read_bytes()


def _check_origin(path: Path) -> None:
    """Keeps other people's pickles from being run only to find that they are not Ultralytics'."""
    try:
        theirs = made_by_ultralytics(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise LookdownError(f"Cannot read {path}: {error}. Give a whole Ultralytics checkpoint.") from error
    if not theirs:
        raise LookdownError(
            f"{path} is not an Ultralytics checkpoint: it may be a bare state dict, or from the old yolov5 "
            "repository. Build the model and load these weights in a function, and give file.py:function."
        )


def _read(path: Path) -> Any:
    tasks = import_ultralytics().nn.tasks
    # Ultralytics drops apostrophes from a path and renames yolov5 files, then goes online for the result.
    with tempfile.TemporaryDirectory() as folder:
        plain = shutil.copyfile(path, Path(folder, "checkpoint.pt"))
        try:
            return tasks.load_checkpoint(plain)[0]
        except Exception as error:  # A pickle can raise anything.
            cause = str(error).replace(str(plain), path.name)
            raise LookdownError(
                f"Ultralytics cannot load {path}: {cause}\nInstall the packages that it was trained with."
            ) from error


@functools.cache
def import_ultralytics() -> ModuleType:
    """Import Ultralytics so that it installs nothing, sends nothing and leaves the process as it was."""
    os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_VERBOSE="false")
    with _process_state_kept(), contextlib.redirect_stdout(sys.stderr):
        import_extra("ultralytics.nn.tasks", "ultralytics")
    ultralytics = sys.modules["ultralytics"]
    ultralytics.utils.checks.AUTOINSTALL = False  # The caller may have imported it first.
    logging.getLogger("ultralytics").handlers.clear()  # Its handler writes to standard output.
    return ultralytics


@contextlib.contextmanager
def _process_state_kept() -> Iterator[None]:
    cv2 = import_extra("cv2", "ultralytics")
    environment, threads = dict(os.environ), (torch.get_num_threads(), cv2.getNumThreads())
    replaced = [(owner, name, getattr(owner, name)) for owner, name in [(torch, "save"), (Image, "open")]]
    try:
        with warnings.catch_warnings(), np.printoptions():
            yield
    finally:
        for owner, name, original in replaced:
            setattr(owner, name, original)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        torch.set_printoptions(profile="default")
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])
