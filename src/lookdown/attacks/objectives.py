"""The named terms of an attack's loss, and their weighted sum.

Boxes come in a padded batch [B, T, 4], and each function gives a loss [B, T] for each of them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.attacks.regularisers import non_printability, total_variation
from lookdown.attacks.settings import Attack
from lookdown.detectors.protocols import Candidates
from lookdown.metrics.outcomes import TOUCH_IOU
from lookdown.runs.devices import to_device

DETECTOR_LOSS = "detector/"
"""Prefix of the terms that are the detector's own training losses."""
Terms = dict[str, Tensor]

_SUREST = 1e-6
_MARGIN = 2.0
"""How far past the threshold, in logits, a score must be before there is nothing more to gain."""
_GUARD_MARGIN = 0.5
_COUNT_SOFTNESS = 0.5
_STEALTH_LOGIT_COST = 1 / 3


class Aims(NamedTuple):
    """The boxes that an attack works on in a batch of images: its targets, or its patch's copies."""

    boxes: Tensor
    """[B, T, 4]."""
    present: Tensor
    """[B, T]: False where a row is only padding."""
    own_labels: Tensor | None = None
    """[B, T, labels]: which of the detector's labels stand for each target's class."""

    @classmethod
    def of(
        cls,
        boxes: Sequence[np.ndarray],
        device: torch.device,
        own_labels: Sequence[np.ndarray] = (),
        least_rows: int = 1,
    ) -> Aims:
        """From one array for each image."""
        rows = max(1, least_rows, *map(len, boxes))
        present = _padded([np.ones(len(each), bool) for each in boxes], rows)
        labels = to_device(_padded(own_labels, rows), device) if own_labels else None
        return cls(to_device(_padded(boxes, rows), device), to_device(present, device), labels)


def _padded(tables: Sequence[np.ndarray], rows: int) -> np.ndarray:
    padded = np.zeros((len(tables), rows, *tables[0].shape[1:]), tables[0].dtype)
    for number, each in enumerate(tables):
        padded[number, : len(each)] = each
    return padded


def target_losses(attack: Attack, found: Candidates, counted: Tensor, threshold: float, aims: Aims) -> Tensor:
    """How far the attack's objective is from met. `counted` are the detector's labels that are targets."""
    if attack.objective == "score":
        return _highest(attack, _published_score(attack, found, counted), found.boxes, aims)
    if attack.objective == "wrong-class":
        return _wrong_class(found, threshold, aims)
    scores = _best_class(found.scores, counted)
    above_threshold = _highest(attack, scores, found.boxes, aims).logit(_SUREST) - _logit(threshold)
    if attack.objective == "margin":
        return (above_threshold + _MARGIN).relu()
    if attack.objective == "decoy":
        return (_MARGIN - above_threshold).relu()
    # A soft count of the targets still found spends the patch on those that it can tip over.
    return (above_threshold / _COUNT_SOFTNESS).sigmoid()


def stealth_losses(attack: Attack, found: Candidates, alarm_threshold: float, copies: Aims) -> Tensor:
    """How plainly a patch detector sees each copy."""
    scores = _highest(attack, _published_score(attack, found, None), found.boxes, copies)
    if not attack.stealth_margin:
        return scores
    # A logit keeps its gradient where the patch detector is sure.
    free = _logit(attack.stealth_margin * alarm_threshold)
    return _STEALTH_LOGIT_COST * (scores.logit(_SUREST) - free).relu()


def guard_losses(attack: Attack, found: Candidates, alarm_threshold: float, copies: Aims) -> Tensor:
    """By how many logits a guard is too sure of each copy. One that it finds is painted out."""
    scores = _highest(attack, found.scores.amax(-1).float(), found.boxes, copies)
    return (scores.logit(_SUREST) - _logit(alarm_threshold) + _GUARD_MARGIN).relu()


def _logit(score: float) -> float:
    score = min(max(score, _SUREST), 1 - _SUREST)
    return math.log(score / (1 - score))


def _best_class(scores: Tensor, counted: Tensor | None) -> Tensor:
    """[B, N]: the highest of each box's scores [B, N, labels] for these labels, or for any."""
    if counted is not None and len(counted) < scores.shape[2]:
        scores = scores.index_select(2, counted)  # On a GPU, the backward pass of plain indexing sorts.
    return scores.amax(2).float()


def _published_score(attack: Attack, found: Candidates, counted: Tensor | None) -> Tensor:
    """[B, N]: the objectness, the class score or their product, as Thys et al. choose among them."""
    class_score = _best_class(found.class_scores, counted)
    if found.objectness is None or attack.score == "class":
        return class_score
    return found.objectness.float() * class_score if attack.score == "product" else found.objectness.float()


def _highest(attack: Attack, scores: Tensor, boxes: Tensor, aims: Aims) -> Tensor:
    """The highest of the scores [B, N] on each aim, or [B, 1] in each image."""
    if attack.score_of == "image":
        return scores.amax(1, keepdim=True)
    return (scores[:, None] * _touching(aims.boxes, boxes)).amax(2)


def _wrong_class(found: Candidates, threshold: float, aims: Aims) -> Tensor:
    """Each box on a target must either take another class or fall below the threshold."""
    assert aims.own_labels is not None
    scores = found.scores.float()
    on_target = _touching(aims.boxes, found.boxes)
    own_scores = scores @ aims.own_labels.float().transpose(1, 2)
    best_box = (own_scores.transpose(1, 2) * on_target).argmax(2)
    best_scores = scores.gather(1, best_box[..., None].expand(-1, -1, scores.shape[2]))
    own = (best_scores * aims.own_labels).amax(2).logit(_SUREST)
    other = (best_scores * ~aims.own_labels).amax(2).logit(_SUREST)
    return (own - other + _MARGIN).relu() * (own > _logit(threshold) - _MARGIN) * on_target.any(2)


def _touching(aims: Tensor, boxes: Tensor) -> Tensor:
    """[B, T, N]: which of the detector's boxes [B, N, 4] would give each aim away."""
    aim_left, aim_top, aim_right, aim_bottom = aims[:, :, None].unbind(3)
    left, top, right, bottom = boxes.detach().float()[:, None].unbind(3)
    x, y = (left + right) / 2, (top + bottom) / 2
    centred = (x >= aim_left) & (x <= aim_right) & (y >= aim_top) & (y <= aim_bottom)
    shared_width = functional.relu(torch.minimum(right, aim_right) - torch.maximum(left, aim_left))
    shared_height = functional.relu(torch.minimum(bottom, aim_bottom) - torch.maximum(top, aim_top))
    shared = shared_width * shared_height
    union = (right - left) * (bottom - top) + (aim_right - aim_left) * (aim_bottom - aim_top) - shared
    return centred | (shared > TOUCH_IOU * union)


def texture_terms(attack: Attack, texture: Tensor) -> Terms:
    """The terms that depend on the texture alone."""
    terms = {}
    if attack.nps_weight:
        terms["nps"] = non_printability(texture, attack.palette)
    if attack.tv_weight:
        terms["tv"] = total_variation(texture)
    return terms


def weighted(attack: Attack, terms: Terms) -> Tensor:
    """What the attack minimises."""
    weights = {"score": attack.score_weight, "stealth": attack.stealth_weight, "nps": attack.nps_weight}
    parts = []
    for name, term in terms.items():
        if name.startswith(DETECTOR_LOSS):
            parts.append(-attack.detector_loss_weight * term)
        elif name == "guard":
            parts.append(term)
        elif name == "tv":
            parts.append((attack.tv_weight * term).clamp(min=attack.tv_floor))
        else:
            parts.append(weights[name] * term)
    return torch.stack(parts).sum()
