"""Oriented boxes as tensors [..., 5]: the centre's x and y, the width and height, and the angle."""

import torch
from torch import Tensor

_EPSILON = 1e-7


def upright_around(boxes: Tensor) -> Tensor:
    """[..., 4]: the smallest upright box around each, as xyxy."""
    centres, sides, angles = boxes.split([2, 2, 1], dim=-1)
    halves = (sides * angles.cos().abs() + sides.flip(-1) * angles.sin().abs()) / 2
    return torch.cat([centres - halves, centres + halves], dim=-1)


def probabilistic_ious(first: Tensor, second: Tensor) -> Tensor:
    """[N, M]: ProbIoU (Murrugarra-Llerena et al. 2021, arXiv:2106.06072), by which Ultralytics suppresses.

    Each box stands for the Gaussian with its mean and covariance. This is 1 less their Hellinger distance.
    """
    first, second = first[:, None], second[None]
    xx, yy, xy = (_covariances(first) + _covariances(second)).unbind(-1)
    dx, dy = (first[..., :2] - second[..., :2]).unbind(-1)
    determinant = xx * yy - xy**2
    apart = (yy * dx**2 + xx * dy**2 - 2 * xy * dx * dy) / (determinant + _EPSILON) / 4
    # The root of a box's own determinant is its area over 12.
    own = (first[..., 2] * first[..., 3] * second[..., 2] * second[..., 3]).abs() / 144
    unlike = (determinant / (4 * own + _EPSILON) + _EPSILON).log() / 2
    bhattacharyya = (apart + unlike).clamp(min=0)
    return 1 - (1 - (-bhattacharyya).exp()).sqrt()


def _covariances(boxes: Tensor) -> Tensor:
    """[..., 3]: the xx, yy and xy terms of points spread evenly over each box."""
    along, across = (boxes[..., 2:4] ** 2 / 12).unbind(-1)
    cos, sin = boxes[..., 4].cos(), boxes[..., 4].sin()
    terms = [along * cos**2 + across * sin**2, along * sin**2 + across * cos**2, (along - across) * cos * sin]
    return torch.stack(terms, dim=-1)
