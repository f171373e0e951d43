"""Detectors that are Python objects: torchvision models, protocol objects, MAITE models and callables.

This is the edge at which a user's object is asked what it has. Beyond it, detectors declare their traits.
"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lookdown.detectors.adapters.torchvision import FAMILIES, TorchvisionDetector
from lookdown.detectors.copying import frozen_copy, networks_in
from lookdown.detectors.protocols import Candidates, Detector
from lookdown.detectors.traits import traits_of
from lookdown.detectors.user_code.program import Program
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections


def adapt(model: Any, name: str, classes: Sequence[str] | None, program: Program | None = None) -> Detector:
    """Networks are copied, so the user's own keep their mode, flags and statistics."""
    classes = classes or _own_classes(model)
    if list(networks_in(model)):
        model = frozen_copy(model)
    if isinstance(model, FAMILIES):
        return TorchvisionDetector(model, classes)
    if _has(model, "predict", "classes"):
        wrapper = _WithGradients if _has(model, "candidates", "losses") else _Wrapped
        return wrapper(model, name, classes, program, has_predict=True)
    if callable(model):
        return _Wrapped(model, name, classes, program, has_predict=False)
    raise LookdownError(
        f"{name} gave a {type(model).__name__}, which is not a detector. Return a torchvision or Ultralytics "
        "model, an object with `classes` and `predict`, a MAITE model or a callable."
    )


def _has(model: object, *members: str) -> bool:
    return all(hasattr(model, member) for member in members)


def _own_classes(model: Any) -> Sequence[str] | None:
    metadata = getattr(model, "metadata", None)
    if isinstance(metadata, Mapping) and (names := metadata.get("index2label")):
        return [names.get(label, str(label)) for label in range(max(names) + 1)]
    return getattr(model, "classes", None)


class _Wrapped(nn.Module):
    """Checks and converts what the user's object returns."""

    def __init__(
        self, model: Any, name: str, classes: Sequence[str] | None, program: Program | None, has_predict: bool
    ) -> None:
        super().__init__()
        self.name = name
        self.classes = ["0"] if classes is None else list(map(str, classes))
        self.traits = replace(traits_of(model), unnamed=classes is None, ours=False)
        self._program = program
        self._has_predict = has_predict
        # Registered as children, so that moving or copying this moves or copies them.
        self.networks = nn.ModuleList(networks_in(model))
        # In a list, so that a model that is itself a network is not registered twice.
        self.held = [model]

    def predict(self, images: Tensor) -> list[Detections]:
        (model,) = self.held
        if self._has_predict:
            outputs = self._called(model.predict, images)
        elif isinstance(model, nn.Module):
            outputs = self._called(model, list(images))
        else:
            outputs = self._called(model, list(images.cpu().numpy()))
        try:
            found = [self._checked(_as_detections(output)) for output, _ in zip(outputs, images, strict=True)]
        except (TypeError, ValueError) as error:
            raise LookdownError(
                f"The output of {self.name} cannot be read ({error}). For each image it must give `boxes` "
                "(N x 4, xyxy pixels) or `oriented` (N x 5), `labels` (N) and `scores` (N), as attributes or "
                "as keys."
            ) from error
        if not self.traits.oriented and any(each.oriented is not None for each in found):
            # A bare function has no other way to say so.
            self.traits = replace(self.traits, oriented=True)
        return found

    def _called(self, function: Any, images: Any, *more: Any) -> Any:
        try:
            with self._program.running() if self._program else nullcontext():
                return function(images, *more)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            kind = "a list of" if isinstance(images, list) else "a tensor of"
            raise LookdownError(
                f"{self.name} failed with {type(error).__name__}: {error}. It was given {kind} float RGB "
                f"images {tuple(images[0].shape)} on {images[0].device}. If it failed only under attack, "
                "try --no-tuned."
            ) from error

    def _checked(self, found: Detections) -> Detections:
        if not len(found) == len(found.labels) == len(found.scores):
            raise ValueError("their lengths differ")
        if (
            not np.isfinite(found.boxes).all()
            or (found.sizes < 0).any()
            or (found.rectangles[:, 2:4] < 0).any()
        ):
            raise ValueError("a box is not finite, or ends before it starts")
        if not ((found.scores >= 0) & (found.scores <= 1)).all():
            raise ValueError("a score is outside 0 to 1")
        if len(unknown := found.labels[(found.labels < 0) | (found.labels >= len(self.classes))]):
            raise LookdownError(
                f"{self.name} gave the label {unknown[0]}, which has no class name. Name its classes from "
                "label 0 up, with --detector-classes or a `classes` attribute."
            )
        return found


class _WithGradients(_Wrapped):
    def candidates(self, images: Tensor) -> Candidates:
        return Candidates(*self._called(self.held[0].candidates, images))

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        return self._called(self.held[0].losses, images, targets)


def _as_detections(output: Any) -> Detections:
    boxes, oriented = _member(output, "boxes"), _member(output, "oriented")
    labels, scores = _member(output, "labels"), _member(output, "scores")
    if labels is None or scores is None:
        raise ValueError("it has no `labels`, or no `scores`")
    if scores.ndim == 2:  # MAITE allows a score for every class.
        scores = scores.max(1, initial=0)
    if boxes is not None and (oriented is None or np.isnan(oriented).any()):
        _check_shape("boxes", boxes, (4,))
        # A `Detections` marks the boxes that are only upright with NaN.
        return replace(Detections.of(boxes, labels, scores), oriented=oriented)
    if oriented is None:
        raise ValueError("it has no `boxes`")
    _check_shape("oriented", oriented, (5,), (8,), (4, 2))
    build = Detections.of_oriented if oriented.shape[-1] == 5 or not oriented.size else Detections.of_corners
    return build(oriented, labels, scores)


def _member(output: Any, name: str) -> np.ndarray | None:
    value = output.get(name) if isinstance(output, Mapping) else getattr(output, name, None)
    if value is None:
        return None
    return np.asarray(value.detach().float().cpu() if torch.is_tensor(value) else value)


def _check_shape(name: str, values: np.ndarray, *rows: tuple[int, ...]) -> None:
    """Four boxes of five numbers could otherwise be read as five boxes of four."""
    if values.size and values.shape[1:] not in rows and values.shape not in rows:
        raise ValueError(f"`{name}` has the shape {values.shape}")
