"""From light to a stored picture: exposure, noise and compression, over the whole frame."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lookdown.physics.cameras import Camera
from lookdown.physics.tensors import NOISE_STARTS, constant, noise_series
from lookdown.runs.devices import to_device
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.srgb import GAMMA, to_linear, to_srgb

_LUMA = (0.299, 0.587, 0.114)
_READ_NOISE = 0.002
_SHOT_NOISE = 2.0
"""Times the root of the light, this is 1 in sRGB at middle grey."""


class Exposures(NamedTuple):
    """What the sensor does to each of B pictures."""

    gain: Tensor
    """[B]: the light is multiplied by this."""
    noise_start: Tensor
    """[B]: where in the noise series the picture's noise is read from."""


def draw_exposures(camera: Camera, rngs: Sequence[np.random.Generator]) -> Exposures:
    """One exposure from each generator."""
    gains = [2 ** rng.uniform(-camera.exposure_stops, camera.exposure_stops) for rng in rngs]
    starts = [int(rng.integers(NOISE_STARTS)) for rng in rngs]
    return Exposures(torch.tensor(gains), torch.tensor(starts))


def exposed(images: Tensor, camera: Camera, rngs: Sequence[np.random.Generator]) -> Tensor:
    """`recorded`, with each image's exposure drawn from its own generator."""
    return recorded(images, camera, draw_exposures(camera, rngs))


def recorded(images: Tensor, camera: Camera, exposures: Exposures) -> Tensor:
    """`images` [B, 3, H, W] at their exposures, with the sensor's noise."""
    gain = to_device(exposures.gain, images).view(-1, 1, 1, 1)
    light = to_linear(images.detach()) * gain
    noise = _noise(images, exposures.noise_start)
    light.addcmul_(noise, (light + _READ_NOISE).sqrt_(), value=_SHOT_NOISE * camera.noise)
    pictures = to_srgb(light.clamp_(0, 1))
    if not images.requires_grad:
        return pictures
    # On the curve's power law the slope is this constant, which spares a backward pass through both curves.
    unclipped = (1 - light).ceil_()
    return pictures.addcmul(images - images.detach(), unclipped * gain ** (1 / GAMMA))


def _noise(images: Tensor, starts: Tensor) -> Tensor:
    """Standard normal noise in the shape of `images`."""
    length = images[0].numel()
    stretches = noise_series(length, images.device).unfold(0, length, 1)
    return stretches[starts].view(images.shape)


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
    luma = (images * constant(_LUMA, images)[:, None, None]).sum(1, keepdim=True)
    colour = functional.avg_pool2d(images - luma, 2, ceil_mode=True)
    colour = functional.interpolate(colour, scale_factor=2.0, mode="bilinear")
    return (luma + colour[..., : images.shape[2], : images.shape[3]]).clamp(0, 1)
