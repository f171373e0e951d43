"""From light to a stored picture: exposure, noise and compression, over the whole frame."""

import io
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lookdown.physics.cameras import Camera
from lookdown.runs.devices import to_device
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.srgb import GAMMA, to_linear, to_srgb

_LUMA = (0.299, 0.587, 0.114)
_STARTS = 1 << 21
_normals: dict[torch.device, Tensor] = {}
_READ_NOISE = 0.002
_SHOT_NOISE = 2.0
"""Times the root of the light, this is 1 in sRGB at middle grey."""


def exposed(images: Tensor, camera: Camera, rngs: Sequence[np.random.Generator]) -> Tensor:
    """`images` [B, 3, H, W], each with an exposure and noise from its own generator."""
    gains = [2 ** rng.uniform(-camera.exposure_stops, camera.exposure_stops) for rng in rngs]
    gain = to_device(gains, images).view(-1, 1, 1, 1)
    light = to_linear(images.detach()) * gain
    noise = torch.stack([_noise(images[0], rng) for rng in rngs])
    light.addcmul_(noise, (light + _READ_NOISE).sqrt_(), value=_SHOT_NOISE * camera.noise)
    recorded = to_srgb(light.clamp_(0, 1))
    if not images.requires_grad:
        return recorded
    # On the curve's power law the slope is this constant, which spares a backward pass through both curves.
    return recorded.addcmul(images - images.detach(), (1 - light).ceil_() * gain ** (1 / GAMMA))


def _noise(like: Tensor, rng: np.random.Generator) -> Tensor:
    """A stretch of one long series, as drawing it anew costs a fifth of a small detector's pass."""
    if len(series := _normals.get(like.device, like.new_empty(0))) < like.numel() + _STARTS:
        # A longer series begins with the shorter one, so no result depends on what came before.
        drawn = np.random.default_rng(0).standard_normal(like.numel() + _STARTS, np.float32)
        series = _normals[like.device] = to_device(drawn, like.device)
    return series.narrow(0, int(rng.integers(_STARTS)), like.numel()).view(like.shape)


def compressed(images: Tensor, camera: Camera) -> Tensor:
    """Through the real JPEG codec, which has no gradient."""
    decoded = []
    for pixels in map(to_8_bit, images.cpu()):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=camera.jpeg_quality, subsampling="4:2:0")
        decoded.append(np.asarray(Image.open(file)))
    return torch.from_numpy(np.stack(decoded)).to(images).permute(0, 3, 1, 2) / 255


def with_halved_colour(images: Tensor) -> Tensor:
    """The part of JPEG that costs a patch most, with a gradient: colour is kept at half the resolution."""
    luma = (images * to_device(_LUMA, images)[:, None, None]).sum(1, keepdim=True)
    colour = functional.avg_pool2d(images - luma, 2, ceil_mode=True)
    colour = functional.interpolate(colour, scale_factor=2.0, mode="bilinear")
    return (luma + colour[..., : images.shape[2], : images.shape[3]]).clamp(0, 1)
