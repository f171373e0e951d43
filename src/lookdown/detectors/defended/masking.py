"""The guard's filter: it finds patches and paints them out."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from lookdown.detectors.copying import frozen_copy
from lookdown.detectors.protocols import Differentiable
from lookdown.scenes.detections import Detections

# Both are slight: a patch is nearly as wide as its car, whose outline must survive.
_MARGIN_SHARE = 0.05
_SURROUND_PX = 1.0


class Masking(nn.Module):
    """Fills each box that scores at least `threshold` with the colour around it.

    A flat grey or black square would itself hide targets. Boxes are taken before suppression and have
    no cap, so decoys cannot crowd a patch out. `patch_detector` is a frozen copy of the one given.
    """

    def __init__(self, patch_detector: Differentiable, threshold: float) -> None:
        super().__init__()
        self.patch_detector: Any = frozen_copy(patch_detector)
        self.threshold = float(threshold)

    @property
    def settings(self) -> dict[str, float]:
        """What a detector's card stores, to build it again."""
        return {"threshold": self.threshold}

    def train(self, mode: bool = True) -> Self:
        """Fine-tuning the detector behind it must not move the patch detector's statistics."""
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        """The images with each patch painted out."""
        return self.masked_and_scored(images)[0]

    def masked_and_scored(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The masked images, and each one's highest patch score [B]."""
        found = self.patch_detector.candidates(images)
        scores = found.scores.amax(-1)
        with torch.autocast(images.device.type, enabled=False):
            masked = [
                _painted_out(images[n], found.boxes[n][scores[n] >= self.threshold])
                for n in range(len(images))
            ]
        return torch.stack(masked), scores.amax(1)

    @torch.no_grad()
    def alarms(self, images: Tensor) -> list[Detections]:
        """One box for each patch found."""
        return [found.above(self.threshold) for found in self.patch_detector.predict(images)]


def _painted_out(image: Tensor, boxes: Tensor) -> Tensor:
    """Matrix products, not a loop over boxes, so that it exports to ONNX. Overlaps share their colours."""
    margin = _MARGIN_SHARE * (boxes[:, 2:] - boxes[:, :2])
    rows, columns = _spans(image, boxes, margin)
    covered = rows.T @ columns > 0
    # The fourth channel counts pixels.
    counted = torch.cat([image, torch.ones_like(image[:1])])
    wider_rows, wider_columns = _spans(image, boxes, margin + _SURROUND_PX)
    # [4, N]: the sum of the uncovered pixels just outside each box.
    around = ((counted * ~covered) @ wider_columns.T * wider_rows.T).sum(1)
    # The image's mean is the colour of last resort, where all that surrounds a box is covered too.
    fill = (rows.T * around[:, None]) @ columns + 1e-3 * counted.mean((1, 2), keepdim=True)
    return torch.where(covered, fill[:3] / fill[3:], image)


def _spans(image: Tensor, boxes: Tensor, margin: Tensor) -> tuple[Tensor, Tensor]:
    """Rows [N, H] and columns [N, W]: 1 where the pixels' centres lie in each grown box."""
    first, last = boxes[:, :2] - margin, boxes[:, 2:] + margin
    y, x = (torch.arange(side, device=image.device) + 0.5 for side in image.shape[1:])
    rows = (y >= first[:, 1:]) & (y <= last[:, 1:])
    columns = (x >= first[:, :1]) & (x <= last[:, :1])
    return rows.float(), columns.float()
