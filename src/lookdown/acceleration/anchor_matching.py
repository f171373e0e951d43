"""Matching Faster R-CNN's anchors to targets without measuring every pair. The matches are exact.

torchvision measures each of about 160,000 anchors against each target, which in a crowded image takes
longer than the network does. But anchors that are neighbours in its list are neighbours in the image. So
the list is cut into short runs, and a target is measured only against the runs that it touches.
"""

import copy
from typing import Any

import torch
from torch import Tensor
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import box_area

from lookdown.acceleration.checking import require_close

_ANCHORS_A_RUN = 24
_PROBE_TARGETS = [[4, 6, 30, 28], [4, 6, 30, 28], [20, 20, 44, 47], [70, 9, 73, 14], [33, 50, 99, 95]]
"""Two that tie, one that overlaps them, one that no anchor fits well, and a large one."""


def match_sparsely(proposer: RegionProposalNetwork) -> None:
    """Turn the trick on, for a frozen copy. Raises if it does not give torchvision's matches."""
    twin: Any = copy.copy(proposer)
    twin.__class__ = SparselyMatched
    centres = torch.cartesian_prod(*[torch.arange(0.0, 100, 4)] * 2).repeat(1, 2)
    shapes = torch.tensor([[-12, -12, 12, 12], [-8, -16, 8, 16], [-30, -20, 30, 20]])
    anchors = [(centres[:, None] + shapes).flatten(0, 1)]
    targets = [{"boxes": torch.tensor(_PROBE_TARGETS).float()}]
    labels, boxes = twin.assign_targets_to_anchors(anchors, targets)
    plain_labels, plain_boxes = proposer.assign_targets_to_anchors(anchors, targets)
    require_close(labels + boxes, plain_labels + plain_boxes, tolerance=0)
    proposer.__class__ = SparselyMatched


class SparselyMatched(RegionProposalNetwork):
    """torchvision's region proposal network, with the faster matching."""

    def assign_targets_to_anchors(
        self, anchors: list[Tensor], targets: list[dict[str, Tensor]]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """For each image: every anchor's label (1, 0, or -1 to leave it out), and its target's box."""
        labels, boxes = [], []
        for own_anchors, target in zip(anchors, targets, strict=True):
            matched = self._matched(own_anchors, target["boxes"])
            if matched is None:
                (own_labels,), (own_boxes,) = super().assign_targets_to_anchors([own_anchors], [target])
                matched = own_labels, own_boxes
            labels.append(matched[0])
            boxes.append(matched[1])
        return labels, boxes

    def _matched(self, anchors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor] | None:
        """None where there is no target, or where some target touches no anchor."""
        if not len(targets):
            return None
        target, anchor, iou = _nearby_pairs(targets, anchors)
        targets_best = iou.new_zeros(len(targets)).scatter_reduce_(0, target, iou, "amax")
        if not targets_best.all():
            return None
        anchors_best = iou.new_zeros(len(anchors)).scatter_reduce_(0, anchor, iou, "amax")
        # Of the targets that fit an anchor equally well, torchvision takes the first.
        fits_best = iou == anchors_best[anchor]
        chosen = target.new_zeros(len(anchors))
        chosen.scatter_reduce_(0, anchor[fits_best], target[fits_best], "amin", include_self=False)

        positive = anchors_best >= self.proposal_matcher.high_threshold
        # Each target also gets the anchors that fit it best, however poorly.
        positive[anchor[iou == targets_best[target]]] = True
        undecided = anchors_best >= self.proposal_matcher.low_threshold
        labels = torch.where(positive, 1.0, torch.where(undecided, -1.0, 0.0))
        return labels, targets[torch.where(positive, chosen, 0)]


def _nearby_pairs(targets: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The target's number, the anchor's number and their IoU, for pairs that include all that overlap."""
    # The last run is filled up with repeats of the last anchor.
    places = torch.arange(0, len(anchors), _ANCHORS_A_RUN)[:, None] + torch.arange(_ANCHORS_A_RUN)
    places = places.clamp(max=len(anchors) - 1)
    runs = anchors[places]
    left, top = runs[..., :2].amin(1).T
    right, bottom = runs[..., 2:].amax(1).T
    x0, y0, x1, y1 = targets.T[..., None]
    target, run = ((x0 < right) & (x1 > left) & (y0 < bottom) & (y1 > top)).nonzero().T

    near, own = runs[run], targets[target, None]
    sides = (own[..., 2:].minimum(near[..., 2:]) - own[..., :2].maximum(near[..., :2])).clamp(min=0)
    shared = sides[..., 0] * sides[..., 1]
    iou = shared / (box_area(targets)[target, None] + box_area(anchors)[places[run]] - shared)
    return target.repeat_interleave(_ANCHORS_A_RUN), places[run].flatten(), iou.flatten()
