"""Detectors that are Python objects: torchvision models, protocol objects, MAITE models and callables."""

import importlib.util
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lookdown.detectors.adapters.torchvision import FAMILIES, TorchvisionDetector
from lookdown.detectors.fast_copy import frozen_copy, networks_in
from lookdown.detectors.protocols import Candidates, Detector
from lookdown.detectors.traits import OldTraitNames, traits_of
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections

_FIELDS = ("boxes", "labels", "scores")


def call_factory(path: Path, function: str) -> Any:
    """Run the user's file, as they asked, and return what its function makes."""
    spec = importlib.util.spec_from_file_location(f"lookdown_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise LookdownError(f"{path} does not exist. Give file.py:function, with the path to the file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when Python runs a script, its neighbours can be imported.
    sys.path.append(str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
            return getattr(module, function)()
    except Exception as error:
        raise LookdownError(
            f"{path}:{function} failed with {type(error).__name__}: {error}. It must be a function that "
            "takes no arguments and returns the detector."
        ) from error


def adapt(model: Any, name: str, classes: Sequence[str] | None) -> Detector:
    """Networks are copied, so the user's own keep their mode, flags and statistics."""
    classes = classes or _own_classes(model)
    if list(networks_in(model)):
        model = frozen_copy(model)
    if isinstance(model, FAMILIES):
        return TorchvisionDetector(model, classes)
    if hasattr(model, "predict") and hasattr(model, "classes"):
        differentiable = hasattr(model, "candidates") and hasattr(model, "losses")
        return (_WithGradients if differentiable else _Wrapped)(model, name, classes, has_predict=True)
    if callable(model):
        return _Wrapped(model, name, classes, has_predict=False)
    raise LookdownError(
        f"{name} gave a {type(model).__name__}, which is not a detector. Return a torchvision detector, "
        "an object with `classes` and `predict`, a MAITE model or a callable."
    )


def _own_classes(model: Any) -> Sequence[str] | None:
    metadata = getattr(model, "metadata", None)
    if isinstance(metadata, Mapping) and (names := metadata.get("index2label")):
        return [names.get(label, str(label)) for label in range(max(names) + 1)]
    return getattr(model, "classes", None)


class _Wrapped(OldTraitNames, nn.Module):
    """Checks and converts what the user's object returns."""

    def __init__(self, model: Any, name: str, classes: Sequence[str] | None, has_predict: bool) -> None:
        super().__init__()
        self.name, self._has_predict = name, has_predict
        self.classes = list(map(str, classes)) if classes is not None else ["0"]
        self.traits = replace(traits_of(model), unnamed=classes is None, ours=False)
        # Registered as children, so that moving or copying this moves or copies them.
        self.networks = nn.ModuleList(networks_in(model))
        self.held = [model]

    def predict(self, images: Tensor) -> list[Detections]:
        (model,) = self.held
        if self._has_predict:
            outputs = self._called(model.predict, images)
        else:
            outputs = self._called(
                model, list(images if isinstance(model, nn.Module) else images.cpu().numpy())
            )
        try:
            return [self._converted(output) for output, _ in zip(outputs, images, strict=True)]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise LookdownError(
                f"The output of {self.name} cannot be read ({error}). For each image it must give `boxes` "
                "(N x 4, xyxy pixels), `labels` (N) and `scores` (N), as attributes or as keys."
            ) from error

    def _called(self, function: Any, images: Any, *more: Any) -> Any:
        try:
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

    def _converted(self, output: Any) -> Detections:
        parts = (output[name] if isinstance(output, Mapping) else getattr(output, name) for name in _FIELDS)
        boxes, labels, scores = (
            np.asarray(p.detach().float().cpu() if torch.is_tensor(p) else p) for p in parts
        )
        # MAITE allows a score for every class.
        found = Detections.of(boxes, labels, scores.max(1, initial=0) if scores.ndim == 2 else scores)
        if not len(found) == len(found.labels) == len(found.scores):
            raise ValueError("their lengths differ")
        if not np.isfinite(found.boxes).all() or (found.sizes < 0).any():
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
