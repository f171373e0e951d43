"""Local gradients smoothing (Naseer, Khan and Porikli 2019, arXiv:1807.01216)."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import rgb_to_grayscale


class Smoothing(nn.Module):
    """Darkens each pixel by its gradient, within the blocks that are busy.

    Gradients are measured against the image's strongest, so a crop is not treated quite as the whole is.
    """

    def __init__(
        self, strength: float = 2.3, threshold: float = 0.1, block_px: int = 15, overlap_px: int = 5
    ) -> None:
        super().__init__()
        self.strength = strength
        self.threshold = threshold
        self.block_px = block_px
        self.overlap_px = overlap_px

    @property
    def settings(self) -> dict[str, float]:
        """What a detector's card stores, to build it again."""
        return {
            "strength": self.strength,
            "threshold": self.threshold,
            "block_px": self.block_px,
            "overlap_px": self.overlap_px,
        }

    def forward(self, images: Tensor) -> Tensor:
        gradient = _relative_gradient(images)
        return images * (1 - (self.strength * gradient * self._busy(gradient)).clamp(max=1))

    def _busy(self, gradient: Tensor) -> Tensor:
        """True in every block whose mean gradient is above the threshold. Those at the far edges are cut."""
        block = self.block_px
        stride = block - self.overlap_px
        both = functional.pad(torch.cat([gradient, torch.ones_like(gradient)], 1), (0, block - 1) * 2)
        total, area = functional.avg_pool2d(both, block, stride).split(1, dim=1)
        busy = (total > self.threshold * area).float()
        spread = functional.conv_transpose2d(busy, busy.new_ones(1, 1, block, block), stride=stride)
        return spread[..., : gradient.shape[2], : gradient.shape[3]] > 0


def _relative_gradient(images: Tensor) -> Tensor:
    """[B, 1, H, W]: the steepness of the brightness, from 0 for each image's least to 1 for its greatest."""
    grey = functional.pad(rgb_to_grayscale(images), (1, 1, 1, 1), mode="replicate")
    across = grey[..., 1:-1, 2:] - grey[..., 1:-1, :-2]
    down = grey[..., 2:, 1:-1] - grey[..., :-2, 1:-1]
    steepness = (across * across + down * down).sqrt()
    steepness = steepness - steepness.amin((2, 3), keepdim=True)
    return steepness / steepness.amax((2, 3), keepdim=True).clamp(min=1e-6)
