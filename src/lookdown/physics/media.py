"""What a printer makes of a colour. Each medium is a look-up table from sRGB to linear reflectance."""

import io
import itertools
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageCms
from torch import Tensor
from torch.nn import functional

from lookdown.errors import LookdownError
from lookdown.physics.cameras import UNMIXED
from lookdown.scenes.srgb import to_linear, to_srgb
from lookdown.validation import nearest


class Inks(NamedTuple):
    """A printer and what it prints on, described by the corners of its gamut."""

    colours: tuple[tuple[float, float, float], ...]
    """Black, blue, green, cyan, red, magenta, yellow and the bare medium: sRGB, a perfect white being 255."""
    gamma: float = 1.0
    """The file's linear values are raised to this power. Above 1, the ink spreads and darkens mid-tones."""
    mixing: tuple[tuple[float, float, float], ...] = UNMIXED
    """A matrix that then acts on them, for a printer or a camera that dulls, boosts or shifts colours."""
    corrections: tuple[tuple[float, float, float], ...] | None = None
    """Levels that are added to the result at each of `CORRECTED_COLOURS`, and interpolated between them."""


_CORRECTED_LEVELS = np.linspace(0, 1, 4)
CORRECTED_COLOURS = np.array(list(itertools.product(_CORRECTED_LEVELS, repeat=3)))
"""[64, 3]: a grid of the file's sRGB colours, from 0 to 1."""
Medium = str | Inks
"""A name in `MEDIA`, the path of a printer's ICC profile, or the inks themselves."""

# docs/reference/simulation.md says which of these are measured, and by whom.
MEDIA = {
    "matte": Inks((
        (37, 37, 37), (52, 47, 128), (0, 143, 68), (0, 151, 218),
        (215, 29, 36), (216, 11, 122), (247, 224, 0), (243, 244, 248),
    )),
    "office": Inks((
        (79, 74, 72), (79, 88, 143), (16, 143, 91), (0, 157, 217),
        (214, 75, 78), (219, 79, 141), (250, 222, 51), (242, 242, 247),
    )),
    "fabric": Inks((
        (60, 60, 63), (62, 68, 132), (50, 140, 82), (24, 148, 198),
        (198, 66, 62), (196, 68, 128), (226, 206, 56), (226, 226, 224),
    )),
}  # fmt: skip
_PROJECTIONS = 12
_LEVELS = 18
"""255 is 17 times 15, so the table's colours are exact in 8 bits."""


def printed(texture: Tensor, medium: Medium) -> Tensor:
    """The reflectance [3, h, w] of an sRGB texture once it is printed, with a gradient."""
    # grid_sample takes its coordinates last axis first, so blue comes first.
    where = texture.flip(0).permute(1, 2, 0)[None, None] * 2 - 1
    # On the very edge it gives no gradient, and a saturated texel would never move again.
    where = where * (1 - 1e-5)
    table = _on_device(table_of(medium), texture.device, texture.dtype)[None]
    return to_linear(functional.grid_sample(table, where, padding_mode="border", align_corners=True)[0, :, 0])


@lru_cache(maxsize=8)
def _on_device(table: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        return table.to(device, dtype, copy=True)


def table_of(medium: Medium) -> Tensor:
    """[3, red, green, blue], in sRGB, where it is smooth enough to interpolate."""
    if isinstance(medium, Inks):
        return _baked(medium)
    if medium in MEDIA:
        return _baked(MEDIA[medium])
    try:
        return _baked(Path(medium).read_bytes())
    except (OSError, ImageCms.PyCMSError) as error:
        raise LookdownError(
            f"{medium} is neither a medium nor a printer's ICC profile ({error}). {nearest(medium, MEDIA)}"
        ) from error


@lru_cache(maxsize=8)
def _baked(source: Inks | bytes) -> Tensor:
    asked = np.array(list(itertools.product(np.linspace(0, 1, _LEVELS), repeat=3)))
    got = into_gamut(asked, source) if isinstance(source, Inks) else _proof(asked, source)
    return torch.tensor(got.T.reshape(3, _LEVELS, _LEVELS, _LEVELS), dtype=torch.float32)


def into_gamut(asked: np.ndarray, inks: Inks) -> np.ndarray:
    """The sRGB colours [N, 3] that come out when these are printed, all from 0 to 1.

    As colour management does, it scales to the medium's black and white, and clips to the inks' reach.
    """
    corners = np.array(inks.colours) / 255
    black, white = to_linear(corners[[0, -1]])
    mixed = (to_linear(asked).clip(min=0) ** inks.gamma @ np.array(inks.mixing).T).clip(0, 1)
    colours = to_srgb(black + mixed * (white - black))
    normals, limits = _faces(corners)
    outside = np.arange(len(colours))
    for _ in range(_PROJECTIONS):
        excess = colours[outside] @ normals.T - limits
        face = excess.argmax(1)
        distance = excess[np.arange(len(outside)), face].clip(min=0)
        colours[outside] -= distance[:, None] * normals[face]
        outside = outside[distance > 1e-9]
    if inks.corrections:
        colours += correction_weights(asked) @ inks.corrections / 255
    return colours.clip(0, 1)


def correction_weights(asked: np.ndarray) -> np.ndarray:
    """[N, 64]: the share that each of `CORRECTED_COLOURS` has in each sRGB colour [N, 3]."""
    steps_away = abs(asked[:, None] - CORRECTED_COLOURS) / _CORRECTED_LEVELS[1]
    return (1 - steps_away).clip(min=0).prod(2)


def _faces(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The convex hull, as the colours c for which normals @ c <= limits."""
    a, b, c = np.array(list(itertools.combinations(corners, 3))).transpose(1, 0, 2)
    normals = np.vstack([np.cross(b - a, c - a), np.cross(c - a, b - a)])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-12)
    # A plane that is no face is moved out until it touches the hull, where it cuts nothing off.
    return normals, (corners @ normals.T).max(0)


def _proof(asked: np.ndarray, content: bytes) -> np.ndarray:
    """Into the printer's inks with black point compensation, and back without, as a soft proof goes."""
    printer, screen = ImageCms.ImageCmsProfile(io.BytesIO(content)), ImageCms.createProfile("sRGB")
    if printer.profile.device_class != "prtr":
        raise OSError("it describes a screen, a camera or a colour space")
    relative = ImageCms.Intent.RELATIVE_COLORIMETRIC
    colour_space = printer.profile.xcolor_space.strip()
    mode = "L" if colour_space == "GRAY" else colour_space
    flags = ImageCms.Flags.BLACKPOINTCOMPENSATION
    to_inks = ImageCms.buildTransform(screen, printer, "RGB", mode, relative, flags)
    back = ImageCms.buildTransform(printer, screen, mode, "RGB", relative)
    seen = back.apply(to_inks.apply(Image.fromarray((asked * 255).round().astype(np.uint8)[None])))
    paper = printer.profile.media_white_point
    return to_srgb(to_linear(np.asarray(seen)[0] / 255) * (paper[0][1] if paper else 1))
