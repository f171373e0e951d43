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
from lookdown.physics.tensors import NOISE_STARTS, clipped, constant, from_8_bit, noise_series
from lookdown.runs.devices import in_threads, to_device
from lookdown.scenes.srgb import GAMMA

_LUMA = (0.299, 0.587, 0.114)
_DRIFT_STOPS = 0.1
_QUALITY_CHANGE = (-15, 6)
_SRGB_OFFSET = 0.055
_NOISE_IN_WHITE = 0.88
_MORE_NOISE_IN_BLACK = 0.8
"""Photon noise grows with the root of the light. In sRGB that is this much of the noise at middle grey."""


class Exposures(NamedTuple):
    """What the sensor does to each of B pictures."""

    gain: Tensor
    """[B]: the light is multiplied by this."""
    noise_start: Tensor
    """[B, 3]: where in the noise series each channel's noise is read from."""
    jpeg_quality: Tensor
    """[B]."""


def draw_exposures(camera: Camera, rngs: Sequence[np.random.Generator], grey: Sequence[bool]) -> Exposures:
    """One exposure from each generator. A `grey` picture has the same noise in all three channels."""
    gains = [2 ** rng.uniform(-camera.exposure_stops, camera.exposure_stops) for rng in rngs]
    starts = np.array([rng.integers(NOISE_STARTS, size=3) for rng in rngs])
    starts = np.where(np.array(grey)[:, None], starts[:, :1], starts)
    return Exposures(
        torch.tensor(gains), torch.from_numpy(starts), torch.full((len(rngs),), camera.jpeg_quality)
    )


def next_exposures(first: Exposures, camera: Camera, rngs: Sequence[np.random.Generator]) -> Exposures:
    """For another frame of the same pass. Automatic exposure drifts, and a video's frames vary in quality."""
    drift = torch.tensor([2 ** rng.uniform(-_DRIFT_STOPS, _DRIFT_STOPS) for rng in rngs])
    further = torch.tensor([[int(rng.integers(NOISE_STARTS))] for rng in rngs])
    qualities = torch.tensor([camera.jpeg_quality + int(rng.integers(*_QUALITY_CHANGE)) for rng in rngs])
    return Exposures(
        first.gain * drift, (first.noise_start + further) % NOISE_STARTS, qualities.clamp(1, 100)
    )


def recorded(images: Tensor, camera: Camera, exposures: Exposures) -> Tensor:
    """`images` [B, 3, H, W] at their exposures, with the sensor's noise.

    Both act on light. They are worked out in sRGB, because converting every pixel there and back would
    cost as much as a small detector.
    """
    gain = to_device(exposures.gain, images).view(-1, 1, 1, 1)
    # sRGB is a power law with an offset, which fades out towards black. So a gain is nearly linear in it.
    slope = gain ** (1 / GAMMA)
    offset = (images.detach() * (GAMMA - 1)).clamp_(max=_SRGB_OFFSET).mul_(slope - 1)
    pictures = offset.addcmul(images, slope)
    darkness = (1 - pictures.detach()).clamp_(min=0)
    spread = darkness.pow_(3).mul_(_MORE_NOISE_IN_BLACK).add_(_NOISE_IN_WHITE)
    return clipped(pictures.addcmul(_noise(images, exposures.noise_start), spread, value=camera.noise))


def _noise(images: Tensor, starts: Tensor) -> Tensor:
    """Standard normal noise in the shape of `images`."""
    length = images[0, 0].numel()
    stretches = noise_series(length, images.device).unfold(0, length, 1)
    return stretches[starts].view(images.shape)


def compressed(images: Tensor, qualities: Sequence[int]) -> Tensor:
    """Each image at its quality through the real JPEG codec, which has no gradient."""
    levels = images.clamp(0, 1).mul_(255).round_().to(torch.uint8)
    pictures = list(zip(levels.permute(0, 2, 3, 1).contiguous().cpu().numpy(), qualities, strict=True))
    # On a CPU, the detector has a better use for the other cores.
    each = map if images.is_cpu else in_threads
    decoded = to_device(np.stack(list(each(lambda pair: _through_jpeg(*pair), pictures))), images.device)
    return from_8_bit(decoded).to(images.dtype).permute(0, 3, 1, 2)


def _through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    return np.asarray(Image.open(file))


def with_halved_colour(images: Tensor) -> Tensor:
    """The part of JPEG that costs a patch most, with a gradient: colour is kept at half the resolution."""
    halved = functional.avg_pool2d(images, 2, ceil_mode=True)
    colour = functional.interpolate(halved - _luma(halved), scale_factor=2.0, mode="bilinear")
    return clipped(_luma(images) + colour[..., : images.shape[2], : images.shape[3]])


def _luma(images: Tensor) -> Tensor:
    return (images * constant(_LUMA, images)[:, None, None]).sum(1, keepdim=True)
