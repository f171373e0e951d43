"""TensorRT, OpenVINO and TFLite exports, run as black boxes by Ultralytics' own predictor."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Size, as_size, fixed_size_error, to_bytes
from lookdown.detectors.adapters.selection import select
from lookdown.detectors.adapters.ultralytics.library import (
    import_openvino,
    import_ultralytics,
    process_state_kept,
)
from lookdown.detectors.protocols import SCORE_FLOOR, UNCAPPED
from lookdown.detectors.traits import Traits
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections

SUFFIXES = (".engine", ".tflite", "_openvino_model")
"""How the names of these exports end. Others, such as TorchScript, are programs and not only weights."""
_TASKS_WITH_BOXES = ("detect", "obb", "segment", "pose")


class PredictorDetector:
    """The export's own runtime must be installed already: nothing is fetched for it."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self.path = path
        self._predictor = _predictor_for(path, device)
        runtime = self._predictor.model
        self.classes = [str(runtime.names[label]) for label in range(len(runtime.names))]
        self.size = as_size(runtime.imgsz)
        self.traits = Traits(
            input_px=max(self.size),
            input_sides=self.size,
            unnamed=self.classes == label_numbers(len(self.classes)),
            oriented=runtime.task == "obb",
            channels=runtime.channels,
        )

    def __deepcopy__(self, memo: Any) -> PredictorDetector:
        """A runtime cannot be copied, and has no state to keep apart."""
        return self

    def set_input_size(self, size: Size) -> None:
        if size != self.size and not self._predictor.model.dynamic:
            raise fixed_size_error(self.path, self.size)
        self.size = size
        self.traits = replace(self.traits, input_px=max(size), input_sides=size)

    def predict(self, images: Tensor) -> list[Detections]:
        self._predictor.args.imgsz = list(self.size)
        runtime = self._predictor.model
        pictures = [np.ascontiguousarray(each) for each in _as_opencv_has_them(images)]
        found = []
        for first in range(0, len(pictures), runtime.batch):
            batch = pictures[first : first + runtime.batch]
            # A fixed export takes only full batches.
            filler = [] if runtime.dynamic else [batch[-1]] * (runtime.batch - len(batch))
            try:
                results = self._predictor(batch + filler)
            except Exception as error:  # Each runtime has errors of its own.
                raise LookdownError(f"Ultralytics cannot run {self.path}: {error}") from error
            found += [self._converted(result) for result in results[: len(batch)]]
        return found

    def _converted(self, result: Any) -> Detections:
        if self.traits.oriented:
            height, width = result.orig_shape
            return select(result.obb.xywhr, result.obb.cls, result.obb.conf).clipped(width, height)
        return select(result.boxes.xyxy, result.boxes.cls, result.boxes.conf)


def _as_opencv_has_them(images: Tensor) -> np.ndarray:
    """[B, H, W, 3] bytes, blue first."""
    return to_bytes(images).flip(1).permute(0, 2, 3, 1).cpu().numpy()


def _predictor_for(path: Path, device: torch.device) -> Any:
    import_ultralytics()
    with process_state_kept():
        from ultralytics.models.rtdetr import RTDETRPredictor
        from ultralytics.models.yolo.detect import DetectionPredictor
        from ultralytics.models.yolo.obb import OBBPredictor
        from ultralytics.nn.backends.base import BaseBackend
        from ultralytics.utils.callbacks import get_default_callbacks

        metadata = BaseBackend.read_metadata(path)
        task = metadata.get("task")
        if task not in _TASKS_WITH_BOXES:
            raise LookdownError(
                f"{path} is not an Ultralytics export that gives boxes: its metadata names "
                f"{f'the task {task}' if task else 'no task'}. Export it with `yolo export`, or run it in a "
                "function of your own and give file.py:function."
            )
        # The plain predictor reads the boxes of a segmentation or pose model, and skips the rest.
        kind = OBBPredictor if task == "obb" else DetectionPredictor
        if metadata.get("head") == "RTDETRDecoder":
            kind = RTDETRPredictor
        settings = {"task": task, "mode": "predict", "conf": SCORE_FLOOR, "max_det": UNCAPPED}
        predictor = kind(overrides={**settings, "rect": True, "save": False, "verbose": False})
        predictor.callbacks = get_default_callbacks()  # Without its telemetry.
        predictor.args.device = device
        try:
            if path.is_dir():
                import_openvino()
            predictor.setup_model(str(path.resolve()), verbose=False)
        except ImportError as error:
            raise LookdownError(
                f"{path} needs {error.name}, which is not installed. Install the runtime that it was "
                "exported for."
            ) from error
        except Exception as error:  # Each runtime has errors of its own.
            raise LookdownError(f"Ultralytics cannot load {path}: {error}\nExport it again.") from error
    return predictor
