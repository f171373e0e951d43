"""YOLO's losses normalised image by image, so that an attack's images can share one pass.

Ultralytics divides each loss by a sum over the whole batch, which ties its images together. Hooks on its
criterion weight each image so that the result is the mean of the losses that they would have alone.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lookdown.acceleration.checking import noise, or_step_aside, require_same
from lookdown.detectors.adapters.resizing import stretch
from lookdown.detectors.adapters.ultralytics.yolo import HeadOutputs, YoloDetector
from lookdown.scenes.detections import Detections

_PROBE_PX = 128
_PROBE_TARGETS = [
    Detections.of([[10, 12, 70, 56], [60, 70, 110, 120], [5, 80, 45, 110]], [0, 0, 0]),
    Detections.empty(),
    Detections.of([[30, 30, 90, 70]], [0]),
]


def normalise_by_image(detector: YoloDetector, device: torch.device) -> None:
    """For a frozen copy only. Its traits say afterwards whether this worked."""
    with or_step_aside("batched YOLO losses"):
        # A twin that shares the network, so that the detector is changed only once the check has passed.
        twin = _ByImage.__new__(_ByImage)
        vars(twin).update(vars(detector))
        _check(twin, detector, device)
        detector.__class__ = _ByImage
        detector.traits = replace(detector.traits, losses_by_image=True)


class _ByImage(YoloDetector):
    def criterion(self) -> Any:
        criterion = super().criterion()
        _weight_by_image(criterion, self.traits.oriented)
        return criterion


def _weight_by_image(criterion: Any, oriented: bool) -> None:
    weights = torch.empty(0)  # [B, 1, 1], once the assigner has run.

    def note_weights(_: Any, __: Any, assigned: tuple[Tensor, ...]) -> None:
        nonlocal weights
        _labels, _boxes, target_scores, *_ = assigned
        sums = target_scores.sum((1, 2), keepdim=True)
        weights = sums.sum().clamp(min=1) / sums.clamp(min=1) / len(sums)

    def weight_boxes(_: Any, given: tuple[Any, ...]) -> tuple[Any, ...]:
        distances, boxes, cells, target_boxes, target_scores, *rest = given
        return distances, boxes, cells, target_boxes, target_scores * weights, *rest

    criterion.assigner.register_forward_hook(note_weights)
    criterion.bce.register_forward_hook(lambda _, __, losses: losses * weights)
    criterion.bbox_loss.register_forward_pre_hook(weight_boxes)
    if oriented:
        angle_loss = criterion.calculate_angle_loss

        def weighted_angle_loss(
            boxes: Tensor, targets: Tensor, chosen: Tensor, scores: Tensor, total: Any
        ) -> Tensor:
            return angle_loss(
                boxes, targets, chosen, scores * weights[..., 0].expand_as(chosen)[chosen], total
            )

        criterion.calculate_angle_loss = weighted_angle_loss


def _check(batched: YoloDetector, plain: YoloDetector, device: torch.device) -> None:
    """On made-up outputs of the head, which costs far less than running the network."""
    count, size = len(_PROBE_TARGETS), (_PROBE_PX, _PROBE_PX)
    fit = stretch(size, size)
    grids = [torch.zeros(0, 0, _PROBE_PX // each, _PROBE_PX // each, device=device) for each in plain.strides]
    cells = sum(grid.shape[2] * grid.shape[3] for grid in grids)
    widths = 4 * plain.model.model[-1].reg_max, len(plain.classes), 1
    outputs = [noise(count, width, cells, device=device).abs() for width in widths]

    def losses(detector: YoloDetector, images: slice, outputs: tuple[Tensor, ...]) -> Tensor:
        boxes, scores, angle = (values[images] for values in outputs)
        named = HeadOutputs(boxes=boxes, scores=scores, angle=angle, feats=grids)
        terms = detector.losses_of(named, _PROBE_TARGETS[images], fit)
        return torch.stack(list(terms.values()))

    def together(*outputs: Tensor) -> list[Tensor]:
        return list(losses(batched, slice(None), outputs))

    def one_by_one(*outputs: Tensor) -> list[Tensor]:
        return list(torch.stack([losses(plain, slice(n, n + 1), outputs) for n in range(count)]).mean(0))

    require_same(together, one_by_one, outputs)
