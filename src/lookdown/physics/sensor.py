"""From light to a stored picture: exposure, noise and compression, over the whole frame."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lookdown.physics.cameras import Camera
from lookdown.scenes.srgb import to_linear, to_srgb

_LUMA = (0.299, 0.587, 0.114)
_READ_NOISE = 0.002
_SHOT_NOISE = 2.0
"""Times the root of the light, this is 1 in sRGB at middle grey."""


def exposed(images: Tensor, camera: Camera, generator: np.random.Generator) -> Tensor:
    """`images` [B, 3, H, W], each with an exposure and noise of its own."""
    stops = generator.uniform(-camera.exposure_stops, camera.exposure_stops, (len(images), 1, 1, 1))
    light = to_linear(images) * images.new_tensor(2**stops)
    noise = torch.from_numpy(generator.standard_normal(images.shape, np.float32)).to(images)
    spread = _SHOT_NOISE * camera.noise * (light.detach() + _READ_NOISE).sqrt()
    return to_srgb((light + noise * spread).clamp(0, 1))


def compressed(images: Tensor, camera: Camera) -> Tensor:
    """Through the real JPEG codec, which has no gradient."""
    decoded = []
    for pixels in (images * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy():
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=camera.jpeg_quality, subsampling="4:2:0")
        decoded.append(np.asarray(Image.open(file)))
    return torch.from_numpy(np.stack(decoded)).to(images).permute(0, 3, 1, 2) / 255


def with_halved_colour(images: Tensor) -> Tensor:
    """The part of JPEG that costs a patch most, with a gradient: colour is kept at half the resolution."""
    luma = (images * images.new_tensor(_LUMA)[:, None, None]).sum(1, keepdim=True)
    colour = functional.avg_pool2d(images - luma, 2, ceil_mode=True)
    colour = functional.interpolate(colour, scale_factor=2.0, mode="bilinear")
    return (luma + colour[..., : images.shape[2], : images.shape[3]]).clamp(0, 1)
