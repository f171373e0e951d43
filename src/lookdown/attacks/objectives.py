"""The named terms of an attack's loss, and their weighted sum."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from lookdown.attacks.regularisers import non_printability, total_variation
from lookdown.attacks.settings import Attack
from lookdown.detectors.protocols import Candidates, Differentiable
from lookdown.patches.placement import Poses
from lookdown.runs.devices import to_device
from lookdown.scenes.detections import Detections

DETECTOR_LOSS = "detector/"
"""Prefix of the terms that are the detector's own training losses."""
_ON_VEHICLE_IOU = 0.1
_SUREST, _LOGIT_COST = 1e-6, 1 / 3


def detector_losses(model: Differentiable, images: Tensor, clean: Sequence[Detections]) -> dict[str, Tensor]:
    """`clean` are the model's own predictions without the patch."""
    return {DETECTOR_LOSS + name: loss for name, loss in model.losses(images, clean).items()}


def score_sum(
    attack: Attack, model: Differentiable, counted: np.ndarray, images: Tensor, vehicles: Sequence[np.ndarray]
) -> Tensor:
    """`counted` are the model's labels that are vehicles."""
    return _highest(attack, model.candidates(images), to_device(counted, images.device), vehicles).sum()


def stealth_sum(
    attack: Attack, patch_detector: Differentiable, alarm: float, images: Tensor, poses: Sequence[Poses]
) -> Tensor:
    """`alarm` is the score at which the patch detector raises it."""
    copies = [each.boxes.astype(np.float32) for each in poses]
    scores = _highest(attack, patch_detector.candidates(images), slice(None), copies)
    if free := attack.stealth_margin * alarm:
        # A logit keeps its gradient where the patch detector is sure.
        scores = _LOGIT_COST * (scores.logit(_SUREST) - math.log(free / (1 - free))).relu()
    return scores.sum()


def _highest(
    attack: Attack, candidates: Candidates, counted: Tensor | slice, vehicles: Sequence[np.ndarray]
) -> Tensor:
    """One score for each image, or for each of its vehicles."""
    boxes, class_scores, objectness = candidates
    scores = class_scores[..., counted].amax(-1).float()
    if objectness is not None and attack.score != "class":
        scores = objectness.float() * (scores if attack.score == "product" else 1)
    if attack.score_of == "image":
        return scores.amax(1)
    on_vehicle = [_on_vehicle(truth, each.float()) for truth, each in zip(vehicles, boxes, strict=True)]
    return torch.cat([(each * near).amax(1) for each, near in zip(scores, on_vehicle, strict=True)])


def _on_vehicle(truth: np.ndarray, boxes: Tensor) -> Tensor:
    """[vehicles, candidates]: which boxes would give each vehicle away."""
    vehicles = to_device(truth, boxes.device)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    centred = ((centres >= vehicles[:, None, :2]) & (centres <= vehicles[:, None, 2:])).all(2)
    return centred | (box_iou(vehicles, boxes) >= _ON_VEHICLE_IOU)


def texture_terms(attack: Attack, texture: Tensor) -> dict[str, Tensor]:
    terms = {}
    if attack.nps_weight:
        terms["nps"] = non_printability(texture, attack.palette)
    if attack.tv_weight:
        terms["tv"] = total_variation(texture)
    return terms


def weighted(attack: Attack, terms: dict[str, Tensor]) -> Tensor:
    """What the attack minimises."""
    parts = [-attack.detector_loss_weight * terms[name] for name in terms if name.startswith(DETECTOR_LOSS)]
    parts += [
        getattr(attack, f"{name}_weight") * terms[name]
        for name in ("score", "stealth", "nps")
        if name in terms
    ]
    if "tv" in terms:
        parts.append((attack.tv_weight * terms["tv"]).clamp(min=attack.tv_floor))
    return torch.stack(parts).sum()
