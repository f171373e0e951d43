"""torchvision's detectors by name: with their published weights, or with the user's."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.detection import ssdlite

from lookdown.detectors.adapters.resizing import Size
from lookdown.detectors.adapters.torchvision import TorchvisionDetector, last_stage_of
from lookdown.detectors.weights import read_weights
from lookdown.errors import LookdownError

NAMES = [name for name in models.list_models(models.detection) if not name.startswith(("mask", "keypoint"))]
_PROBE_LABELS = 91
_SSDLITE = "ssdlite320_mobilenet_v3_large"


def load(name: str | None, weights: Path | None, classes: Sequence[str] | None) -> TorchvisionDetector:
    """With no name, the weights say which model they are for."""
    if name is not None and name not in NAMES:
        raise LookdownError(f"torchvision has no detector {name}. Choose from: {', '.join(NAMES)}.")
    if weights is None:
        return _published(str(name), classes)
    state = read_weights(weights)
    fits = {each: model for each in ([name] if name else NAMES) if (model := _filled(each, state))}
    if len(fits) == 1:
        return TorchvisionDetector(fits.popitem()[1], classes)
    if fits:
        choices = " or ".join(f"torchvision:{each}" for each in fits)
        raise LookdownError(f"{weights} fits more than one model. Give {choices}, with --weights {weights}.")
    raise LookdownError(
        f"The weights in {weights} do not fit {f'torchvision:{name}' if name else 'a torchvision detector'}. "
        "For a model with its own anchors, trunk or head, build it in a function and give file.py:function."
    )


def name_of(detector: TorchvisionDetector, imgsz: Size | None = None) -> str | None:
    """The stock model that, given this one's weights, behaves as it does. None if there is no such model."""
    state = detector.model.state_dict()
    stocks = ((name, model) for name in NAMES if (model := _filled(name, state)))
    return next((name for name, stock in stocks if _alike(detector, stock, imgsz)), None)


def _alike(detector: TorchvisionDetector, stock: Any, imgsz: Size | None) -> bool:
    """Anchors, input sizes and suppression are settings, which weights do not hold."""
    device = next(detector.parameters()).device
    twin = TorchvisionDetector(stock, None if detector.traits.unnamed else detector.classes).to(device)
    if imgsz:
        twin.set_input_size(imgsz)
    probe = torch.rand(1, 3, 48, 96, generator=torch.Generator().manual_seed(0)).to(device)
    with torch.no_grad():
        ours, theirs = detector.candidates(probe)[:2], twin.candidates(probe)[:2]
    limits = {last_stage_of(model).nms_thresh for model in (detector.model, stock)}
    return len(limits) == 1 and all(
        a is not None and b is not None and a.shape == b.shape and torch.allclose(a, b, 1e-3, 1e-2)
        for a, b in zip(ours, theirs, strict=True)
    )


def _published(name: str, classes: Sequence[str] | None) -> TorchvisionDetector:
    weights = models.get_model_weights(name).DEFAULT
    try:
        model = models.get_model(name, weights=weights, progress=False)
    except OSError as error:
        raise LookdownError(
            f"Cannot download the COCO weights of torchvision:{name} ({error}). Give a file with --weights."
        ) from error
    return TorchvisionDetector(model, classes or weights.meta["categories"])


def _build(name: str, labels: int) -> Any:
    return models.get_model(name, weights=None, weights_backbone=None, num_classes=labels)


def _ssdlite_with_full_tail(labels: int) -> Any:
    """What torchvision builds when it is given ImageNet weights for the trunk, which is its default.

    Without them it halves the trunk's last layers, and it has no other way to ask for the full ones.
    """
    model = _build(_SSDLITE, labels)
    norm = partial(nn.BatchNorm2d, eps=0.001, momentum=0.03)
    trunk = models.mobilenet_v3_large(norm_layer=norm).features
    model.backbone = ssdlite.SSDLiteFeatureExtractorMobileNet(trunk, c4_pos=13, norm_layer=norm)
    anchors = model.anchor_generator.num_anchors_per_location()
    model.head = ssdlite.SSDLiteHead([672, 960, 512, 256, 256, 128], anchors, labels, norm)
    return model


def _filled(name: str, state: Mapping[str, Tensor]) -> Any:
    """The model with these weights in it, or None if they are for another."""
    model = _filled_by(partial(_build, name), state)
    return _filled_by(_ssdlite_with_full_tail, state) if model is None and name == _SSDLITE else model


def _filled_by(build: Callable[[int], Any], state: Mapping[str, Tensor]) -> Any:
    with torch.device("meta"):
        probe = build(_PROBE_LABELS).state_dict()
    shared = [key for key in probe if key in state and probe[key].dim()]
    differing = [key for key in shared if probe[key].shape != state[key].shape]
    # Only the predictor's size depends on the number of labels, and in proportion to it.
    counts = {len(state[key]) * _PROBE_LABELS / len(probe[key]) for key in differing} or {_PROBE_LABELS}
    if len(shared) < 0.75 * len(state) or len(counts) > 1 or (labels := counts.pop()) % 1:
        return None
    model = build(int(labels))
    try:
        missing, unexpected = model.load_state_dict(state, strict=False)
    except RuntimeError:
        return None
    return None if any(not key.endswith("num_batches_tracked") for key in missing + unexpected) else model
