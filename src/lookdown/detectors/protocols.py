"""What lookdown needs from a detector. A class meets these by having the members, without inheriting.

Images are float32 RGB [B, 3, H, W], 0 to 1, at the scene's own size. A detector that resizes or
letterboxes does so inside, and gives boxes in the pixels of the image that it was handed.

Four members are optional. `input_px` is the side that the detector resizes its input to: scenes over
4096 px are cut into tiles of that side. With `tile_px`, every scene larger than that is tiled. With
`safe_in_bfloat16`, attacks may run it under autocast: set it only if boxes are worked out in float32.
`oriented` says that its detections have oriented boxes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from lookdown.scenes.detections import Detections

SCORE_FLOOR = 0.005
"""Detectors keep boxes down to this score: a library's usual cut of 0.25 lowers mAP."""
MAX_DETECTIONS = 300
"""For each image, faint boxes are dropped once there are this many."""
FAINT_BELOW = 0.05
"""A box that scores more is never dropped, so that neither a full car park nor decoys hide a target."""
UNCAPPED = 100_000
"""For a library that wants a cap on its boxes."""


def worth_keeping(scores: Tensor) -> Tensor:
    """Which of one image's boxes to keep, given their scores [N] with the best first."""
    rank = torch.arange(scores.shape[0], device=scores.device)
    return (rank < MAX_DETECTIONS) | (scores >= FAINT_BELOW)


class Candidates(NamedTuple):
    """Every box that a detector considers, before any cut or non-maximum suppression."""

    boxes: Tensor
    """[B, N, 4] xyxy. No gradient is needed."""
    class_scores: Tensor
    """[B, N, classes], 0 to 1."""
    objectness: Tensor | None = None
    """[B, N], 0 to 1, where the final score is objectness times class score. Otherwise None."""

    @property
    def scores(self) -> Tensor:
        """[B, N, classes]: the final scores."""
        return (
            self.class_scores if self.objectness is None else self.class_scores * self.objectness[..., None]
        )


@runtime_checkable
class Detector(Protocol):
    """A black box: enough to be scored, and to be attacked by transfer."""

    @property
    def classes(self) -> Sequence[str]:
        """Names, in the order of the labels."""

    def predict(self, images: Tensor) -> Sequence[Detections]:
        """What it finds in each image, after suppression."""


@runtime_checkable
class Differentiable(Detector, Protocol):
    """A white box: patches can be optimised on it."""

    def candidates(self, images: Tensor) -> Candidates:
        """Scores carry a gradient back to the images."""

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        """The detector's training losses by name, as scalars. Must not change batch-norm statistics."""
