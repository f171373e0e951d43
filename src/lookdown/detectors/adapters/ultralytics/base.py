"""What Ultralytics' YOLO and RT-DETR networks share as detectors."""

import copy
import math
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Fit, Size, as_size
from lookdown.detectors.adapters.ultralytics.library import process_state_kept
from lookdown.detectors.traits import Traits
from lookdown.errors import import_extra
from lookdown.scenes.detections import Detections


class UltralyticsDetector(nn.Module):
    """Takes over a fused network whose `args` are its training settings."""

    end_to_end = False
    """Whether a YOLO's one-to-one head is the deployed one, which needs no suppression."""
    checkpoint: Path | None = None
    """The file that a Python object says it was loaded from. It may have been changed since."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.classes = [str(model.names[label]) for label in range(len(model.names))]
        self.stride = max(int(model.stride.max()), 32)
        self.traits = Traits(
            unnamed=self.classes == label_numbers(len(self.classes)), channels=model.yaml.get("channels", 3)
        )
        self.set_input_size(as_size(model.args.imgsz))

    def set_input_size(self, size: Size) -> None:
        """Sides are rounded up to the stride, as Ultralytics rounds them."""
        height, width = (math.ceil(side / self.stride) * self.stride for side in size)
        self.size = height, width
        self.traits = replace(self.traits, input_px=max(self.size), input_sides=self.size)

    def agrees_with_ultralytics(self, pixels: Tensor) -> bool:
        """Whether we decode these prepared pixels as the network's own forward pass does."""
        raise NotImplementedError

    def onnx_graph(self) -> bytes:
        """What `yolo export format=onnx dynamic=True` writes, for the deployed head."""
        model = copy.deepcopy(self.model).cpu()
        model.names = dict(enumerate(self.classes))
        model.args = {"data": ""}  # The path of its training data would go in the metadata.
        options = {"imgsz": list(self.size), "dynamic": True, "simplify": False, "device": "cpu", "batch": 1}
        if self.end_to_end:
            options["nms"] = False
        with tempfile.TemporaryDirectory() as folder, process_state_kept():
            warnings.simplefilter("ignore")
            model.pt_path = str(Path(folder, "model.pt"))  # The graph is written beside it.
            exporter = import_extra("ultralytics.engine.exporter", "ultralytics").Exporter
            return Path(exporter(overrides={"format": "onnx", **options})(model=model)).read_bytes()


def training_batch(targets: Sequence[Detections], fit: Fit) -> dict[str, Tensor]:
    """Upright labels as Ultralytics' losses take them: centres and sizes, in fractions of the canvas."""
    joined = Detections.join(targets)
    return {
        "batch_idx": torch.repeat_interleave(torch.tensor([len(target) for target in targets])),
        "cls": torch.tensor(joined.labels),
        "bboxes": box_convert(fit.to_fractions(torch.tensor(joined.boxes)), "xyxy", "cxcywh"),
    }
