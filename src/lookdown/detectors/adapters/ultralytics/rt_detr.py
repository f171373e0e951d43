"""Ultralytics' RT-DETR (Zhao et al. 2023, arXiv:2304.08069)."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor
from torchvision.ops import box_convert

from lookdown.detectors.adapters.resizing import Fit, size_of, stretch
from lookdown.detectors.adapters.selection import every_class, select
from lookdown.detectors.adapters.true_gradient import true_gradient
from lookdown.detectors.adapters.ultralytics.base import UltralyticsDetector, training_batch
from lookdown.detectors.protocols import Candidates
from lookdown.scenes.detections import Detections


class RtDetrDetector(UltralyticsDetector):
    """Stretches images to its input, and neither suppresses nor clips its boxes."""

    def train(self, mode: bool = True) -> Self:
        """Fine-tuning goes through the deployed pass: in training mode the decoder gives other outputs."""
        super().train(mode)
        self.model.eval()
        return self

    def predict(self, images: Tensor) -> list[Detections]:
        fit = self.fit(images)
        found = self._decode(fit.deployed(images), fit)
        queries = self.model.model[-1].num_queries
        return [select(*every_class(*pair))[:queries] for pair in zip(found.boxes, found.scores, strict=True)]

    def candidates(self, images: Tensor) -> Candidates:
        fit = self.fit(images)
        return self._decode(fit.differentiable(images), fit)

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        """The last decoder layer's, with no auxiliary or denoising terms."""
        from ultralytics.models.utils.loss import RTDETRDetectionLoss

        fit = self.fit(images)
        boxes, logits = self(fit.differentiable(images))
        batch = {name: values.to(images.device) for name, values in training_batch(targets, fit).items()}
        criterion = RTDETRDetectionLoss(nc=len(self.classes), use_vfl=True, aux_loss=False)
        with torch.autocast(images.device.type, enabled=False):
            terms = criterion((boxes[None], logits[None]), {**batch, "gt_groups": list(map(len, targets))})
        return {"class": terms["loss_class"], "l1": terms["loss_bbox"], "giou": terms["loss_giou"]}

    def fit(self, images: Tensor) -> Fit:
        """How these images are brought to the network's input."""
        return stretch(size_of(images), self.size).with_channels(self.traits.channels)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes [B, queries, 4], as centres and sizes in fractions of the input, and class logits."""
        # Anchors that the head had cached under inference mode could not join a backward pass.
        self.model.model[-1].shapes = []
        with true_gradient(pixels):
            _, (boxes, logits, *_) = self.model(pixels)
        return boxes[-1].float(), logits[-1].float()

    def agrees_with_ultralytics(self, pixels: Tensor) -> bool:
        their_scores = self.model(pixels)[0][..., 4]
        scores = self(pixels)[1].sigmoid().flatten(1)
        return torch.allclose(scores.topk(their_scores.shape[1]).values, their_scores, atol=1e-3)

    def _decode(self, pixels: Tensor, fit: Fit) -> Candidates:
        boxes, logits = self(pixels)
        return Candidates(fit.from_fractions(box_convert(boxes.detach(), "cxcywh", "xyxy")), logits.sigmoid())
