"""The soft proof: a patch beside what a medium can make of it."""

import io

import numpy as np
from PIL import Image, ImageDraw

from lookdown.patches.patch import texture_of
from lookdown.physics.media import printed
from lookdown.scenes.own_output import png_mark
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.srgb import to_srgb

_SIDE_PX = 512
_GAP_PX = 16
_CAPTION_PX = 36


def soft_proof(pixels: np.ndarray, aspect: float, medium: str) -> bytes:
    """A PNG. `aspect` is the print's width over its height."""
    size = max(round(_SIDE_PX * min(aspect, 1)), 1), max(round(_SIDE_PX / max(aspect, 1)), 1)
    shown = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST))
    on_paper = to_8_bit(to_srgb(printed(texture_of(shown), medium).numpy()))
    proof = Image.new("RGB", (2 * _SIDE_PX + 3 * _GAP_PX, size[1] + _CAPTION_PX + _GAP_PX), "white")
    for place, (caption, each) in enumerate({"The file": shown, "As printed": on_paper}.items()):
        left = _GAP_PX + place * (_SIDE_PX + _GAP_PX)
        proof.paste(Image.fromarray(each), (left, _CAPTION_PX))
        ImageDraw.Draw(proof).text((left, 8), caption, "black", font_size=18)
    file = io.BytesIO()
    proof.save(file, "PNG", pnginfo=png_mark())
    return file.getvalue()
