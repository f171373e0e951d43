"""RoIAlign (He et al. 2017) as one weighted gather. torchvision's CPU kernel uses one core."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import MultiScaleRoIAlign, box_area
from torchvision.ops.poolers import LevelMapper


class GatheredRoIAlign(MultiScaleRoIAlign):
    """Gives the numbers and gradients of torchvision's, for a fixed `sampling_ratio`."""

    def fix_stride(self, stride_px: int) -> None:
        """For a single map. Otherwise its stride is guessed from its size, as a power of two."""
        self.scales = [1 / stride_px]
        self.map_levels = LevelMapper(0, 0)

    def forward(self, x: dict[str, Tensor], boxes: list[Tensor], image_shapes: list[Any]) -> Tensor:
        maps = [value for name, value in x.items() if name in self.featmap_names]
        if not maps[0].is_cpu:
            return super().forward(x, boxes, image_shapes)
        # Level n of a feature pyramid has a stride of 2 ** n.
        image_height = max(height for height, _ in image_shapes)
        levels = [round(math.log2(image_height / each.shape[2])) for each in maps]
        rois = torch.cat(boxes).float()
        map_index = self._level_for(rois).clamp(levels[0], levels[-1]).long() - levels[0]
        scales = self.scales or [2.0**-level for level in levels]
        rois = rois * torch.tensor(scales)[map_index, None]

        # The feature vectors of all maps and images are the rows of one table.
        rows = [each.permute(0, 2, 3, 1).flatten(0, 2) for each in maps]
        table = (torch.cat(rows) if len(rows) > 1 else rows[0]).float()
        image = torch.repeat_interleave(torch.tensor([len(each) for each in boxes]))
        height, width = torch.tensor([each.shape[2:] for each in maps])[map_index].T
        map_start = torch.tensor([0] + [len(each) for each in rows]).cumsum(0)[map_index]
        image_start = map_start + image * height * width

        bins_y, bins_x = self.output_size
        cell_y, weight_y = _taps(rois[:, 1], rois[:, 3], height, bins_y, self.sampling_ratio)
        cell_x, weight_x = _taps(rois[:, 0], rois[:, 2], width, bins_x, self.sampling_ratio)
        row_start = image_start[:, None, None] + cell_y * width[:, None, None]
        index = (row_start[:, :, None, :, None] + cell_x[:, None, :, None, :]).flatten(3).flatten(0, 2)
        weight = (weight_y[:, :, None, :, None] * weight_x[:, None, :, None, :]).flatten(3).flatten(0, 2)
        pooled = functional.embedding_bag(index, table, mode="sum", per_sample_weights=weight)
        return pooled.view(len(rois), bins_y, bins_x, table.shape[1]).permute(0, 3, 1, 2).to(maps[0].dtype)

    def _level_for(self, rois: Tensor) -> Tensor:
        """Equation 1 of Lin et al. 2017 (arXiv:1612.03144): a larger box is read from a coarser map."""
        return (self.canonical_level + (box_area(rois).sqrt() / self.canonical_scale).log2() + 1e-6).floor()


def _taps(start: Tensor, end: Tensor, size: Tensor, bins: int, samples: int) -> tuple[Tensor, Tensor]:
    """Along one axis, the cells that each bin reads and their weights: both [rois, bins, 2 * samples]."""
    along = (torch.arange(bins * samples) + 0.5) / (bins * samples)
    position = start[:, None] + along * (end - start).clamp(min=1)[:, None]
    last = size[:, None] - 1
    inside = (position >= -1) & (position <= last + 1)
    position = position.clamp(min=0).minimum(last)
    low = position.long()
    index = torch.stack([low, (low + 1).minimum(last)], -1)
    weight = torch.stack([1 - (position - low), position - low], -1) * inside[..., None] / samples
    return index.view(-1, bins, 2 * samples), weight.view(-1, bins, 2 * samples)
