"""What a camera's processing makes of light: the tone curve, clipping and sharpening.

A scene has been through these already. So its tone curve is undone before a print is laid in it, and done
again afterwards, and only what the print changes is sharpened.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lookdown.physics.cameras import Camera
from lookdown.physics.tensors import clipped, constant
from lookdown.scenes.srgb import LUMINANCE, to_linear, to_srgb

MIDDLE_GREY = 0.18
_DARKEST = 1e-6


class Response(NamedTuple):
    """A camera's processing. Light is linear RGB, with channels on the axis `channels`, and middle grey 0.18.

    The tone curve is y = x^c / (a x^c + b), which has a toe and a shoulder and an inverse in closed form.
    It keeps middle grey and acts on luminance, so that it changes no hue. The defaults change nothing.
    """

    contrast: float = 1.0
    """c: the curve's slope in the shadows, on logarithmic axes."""
    white: float = 1.0
    """The light that is recorded as white."""
    sharpening: float = 0.0
    """The amount of the unsharp mask."""

    @classmethod
    def of(cls, camera: Camera) -> Response:
        """All of a camera's processing."""
        return cls(camera.tone_contrast, MIDDLE_GREY * 2**camera.headroom_stops, camera.sharpening)

    def developed(self, light: Tensor, channels: int = -1) -> Tensor:
        """The sRGB picture of some light: through the tone curve, and clipped."""
        if (self.contrast, self.white) != (1, 1):
            a, b = self._coefficients
            luminance = _luminance(light, channels)
            powered = (luminance.log() * self.contrast).exp()
            light = light * (powered / ((a * powered + b).clamp(min=_DARKEST) * luminance))
        return clipped(to_srgb(light))

    def light_of(self, picture: Tensor, channels: int = -1) -> Tensor:
        """The light that an sRGB picture recorded. Where it clipped, there was at least this much."""
        recorded = to_linear(picture)
        if (self.contrast, self.white) == (1, 1):
            return recorded
        a, b = self._coefficients
        luminance = _luminance(recorded, channels)
        powered = b * luminance / (1 - a * luminance)
        return recorded * ((powered.log() / self.contrast).exp() / luminance)

    def sharpened(self, pictures: Tensor) -> Tensor:
        """sRGB `pictures` [B, C, H, W] through an unsharp mask with a 3 by 3 binomial blur. Not clipped."""
        if not self.sharpening:
            return pictures
        padded = functional.pad(pictures, (1, 1, 1, 1), mode="replicate")
        pairs = padded[..., 1:, :] + padded[..., :-1, :]
        down = pairs[..., 1:, :] + pairs[..., :-1, :]
        pairs = down[..., 1:] + down[..., :-1]
        blurred = (pairs[..., 1:] + pairs[..., :-1]) / 16
        return torch.add(pictures * (1 + self.sharpening), blurred, alpha=-self.sharpening)

    @property
    def _coefficients(self) -> tuple[float, float]:
        """a and b, such that the curve keeps middle grey and reaches 1 at `white`."""
        b = (1 / MIDDLE_GREY - 1) / (MIDDLE_GREY**-self.contrast - self.white**-self.contrast)
        return 1 - b * self.white**-self.contrast, b


UNPROCESSED = Response()


def _luminance(light: Tensor, channels: int) -> Tensor:
    shape = [1] * light.dim()
    shape[channels] = 3
    return (light * constant(LUMINANCE, light).view(shape)).sum(channels, keepdim=True).clamp(min=_DARKEST)
