"""The second half of forming a picture: print, light, lens and sensor, with nothing left to chance."""

import torch
from torch import Tensor

from lookdown.formation.parameters import Parameters, Process
from lookdown.patches.atlas import Textures
from lookdown.patches.rendering import render_groups
from lookdown.physics.media import printed
from lookdown.physics.sensor import compressed, recorded, with_halved_colour
from lookdown.scenes.scene import Window
from lookdown.scenes.srgb import to_linear


def apply(images: Tensor, textures: Textures, parameters: Parameters) -> Tensor:
    """The pictures [B, 3, H, W] that a detector gets, from the bare `images` and the patches' textures.

    `textures` are sRGB as in a patch's file, on the images' device: [T, 3, h, w], or a list of any sizes.
    The pictures have a gradient with respect to them. No shape depends on the parameters' values, and
    nothing is read back from the device, except by the real JPEG codec where the parameters ask for it.
    """
    if images.is_mps:
        # Apple's GPUs have no float64, without which a large patch is drawn several grey levels off.
        on_cpu = textures.cpu() if isinstance(textures, Tensor) else [each.cpu() for each in textures]
        return apply(images.cpu(), on_cpu, parameters).to(images.device)
    parameters = parameters.to(images.device)
    process = parameters.process
    if parameters.exact_window and _fills(textures[0], parameters.exact_window, images):
        x, y, width, height = parameters.exact_window
        images = images.clone()
        images[..., y : y + height, x : x + width] = textures[0]
    elif parameters.groups:
        surfaces = _reflectances(textures, process) if process.printed else textures
        images = render_groups(images, surfaces, parameters.groups, process.response)
    if process.camera is None or parameters.exposures is None:
        return images
    images = recorded(images, process.camera, parameters.exposures)
    if process.real_jpeg:
        return compressed(images, parameters.exposures.jpeg_quality.tolist())
    return with_halved_colour(images)


def _fills(texture: Tensor, window: Window, images: Tensor) -> bool:
    """Whether the texture can be copied into the window as it is, a texel to a pixel."""
    inside = window.x + window.width <= images.shape[3] and window.y + window.height <= images.shape[2]
    return inside and texture.shape[1:] == (window.height, window.width)


def _reflectances(textures: Textures, process: Process) -> Textures:
    """All the texels go through the printer together, as one row."""

    def reflectance(texels: Tensor) -> Tensor:
        return printed(texels, process.medium) if process.medium else to_linear(texels)

    if isinstance(textures, Tensor):
        count, _, height, width = textures.shape
        sheet = reflectance(textures.transpose(0, 1).flatten(1, 2))
        return sheet.reshape(3, count, height, width).transpose(0, 1)
    row = reflectance(torch.cat([texture.flatten(1) for texture in textures], 1)[:, None])
    parts = row.split([texture[0].numel() for texture in textures], 2)
    return [part.reshape(texture.shape) for part, texture in zip(parts, textures, strict=True)]
