"""Simulating a print exactly where it lies in a photograph, at any slant.

The steps are those of `physics`, in the order in which image formation takes them.
"""

from typing import NamedTuple

import numpy as np
import torch

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.patches.patch import texture_of
from lookdown.physics.media import Medium, printed
from lookdown.physics.optics import blurred_pixels
from lookdown.physics.response import Response
from lookdown.scenes.scene import Window

_WHOLE_PRINT = outlines.of_box((0, 0, 1, 1))


class Light(NamedTuple):
    """The light on a print in one photograph. The print shows reflectance times gain, plus veil."""

    gain: np.ndarray
    veil: np.ndarray
    """Both [3]."""
    slope_stops: np.ndarray = np.zeros(2)
    """How much the gain rises from the print's centre to its right edge, and to its bottom edge."""

    def on(self, reflectance: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The light that leaves `reflectance` [..., 3] at `places` [..., 2], which run from -1 to 1."""
        return reflectance * self.gain * np.exp2(places @ self.slope_stops)[..., None] + self.veil


def reflectance_of(pixels: np.ndarray, medium: Medium) -> np.ndarray:
    """float32 [height, width, 3]: what a printer makes of a uint8 picture."""
    return printed(texture_of(pixels), medium).permute(1, 2, 0).contiguous().numpy()


def to_photograph(outline: np.ndarray) -> np.ndarray:
    """[3, 3]: the homography from the print, which spans 0 to 1, to the photograph with that outline."""
    cv2 = import_extra("cv2", "field")
    return cv2.getPerspectiveTransform(_WHOLE_PRINT.astype(np.float32), outline.astype(np.float32))


def places_on_print(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """[height, width, 2]: where the centre of each pixel lies on the print, which spans 0 to 1."""
    centres = np.mgrid[: shape[0], : shape[1]][::-1].transpose(1, 2, 0) + 0.5
    return import_extra("cv2", "field").perspectiveTransform(centres, np.linalg.inv(to_photograph(outline)))


def lit_for(reflectance: np.ndarray, light: Light, outline: np.ndarray, cells_a_pixel: int) -> np.ndarray:
    """float32 [height, width, 3]: the light that leaves the print, no finer than `fine_cells` can use."""
    cv2 = import_extra("cv2", "field")
    needed = np.ceil(outlines.sides(outline) * cells_a_pixel).astype(int)
    size = np.minimum(reflectance.shape[1::-1], needed)
    shrunk = cv2.resize(reflectance, size.tolist(), interpolation=cv2.INTER_AREA)
    centres = np.mgrid[: size[1], : size[0]][::-1].transpose(1, 2, 0) + 0.5
    return light.on(shrunk, centres / size * 2 - 1).astype(np.float32)


def fine_cells(lit: np.ndarray, outline: np.ndarray, window: Window, cells_a_pixel: int) -> torch.Tensor:
    """[3, h, w]: the light that reaches a window of the photograph, before any blur.

    Beyond the print, its edge is carried on.
    """
    cv2 = import_extra("cv2", "field")
    height, width = lit.shape[:2]
    # OpenCV counts from the centre of the first pixel, in both pictures.
    texel_to_print = np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])
    in_cells = (outline - (window.x, window.y)) * cells_a_pixel - 0.5
    # A texel is printed as a block with sharp edges, which interpolating between large ones would blur.
    texels_are_large = (outlines.sides(outline) * cells_a_pixel > 1.5 * np.array([width, height])).any()
    cells = cv2.warpPerspective(
        lit,
        to_photograph(in_cells) @ texel_to_print,
        (window.width * cells_a_pixel, window.height * cells_a_pixel),
        flags=cv2.INTER_NEAREST if texels_are_large else cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return torch.from_numpy(cells).permute(2, 0, 1).contiguous()


def recorded(cells: torch.Tensor, cells_a_pixel: int, blur_px: float, response: Response) -> np.ndarray:
    """sRGB [B, h, w, 3] from 0 to 1: what a camera makes of `fine_cells` [B, 3, h, w].

    Within the blur's reach of the picture's edge, it is too dark.
    """
    blur = torch.full((1, 2), blur_px).expand(len(cells), 2)
    light = blurred_pixels(cells, cells_a_pixel, blur, margin_px=0)
    pictures = response.sharpened(response.developed(light, channels=1)).clamp(0, 1)
    return pictures.permute(0, 2, 3, 1).numpy()
