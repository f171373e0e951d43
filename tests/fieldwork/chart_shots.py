"""Footage of a print through a known printer and camera, to calibrate from."""

import math

import cv2
import numpy as np
import torch
from scipy.optimize import minimize_scalar

from lookdown.fieldwork import outlines
from lookdown.fieldwork.calibration.cells import delta_e
from lookdown.fieldwork.calibration.colour_fit import light_in_scene
from lookdown.fieldwork.calibration.simulating import reflectance_of
from lookdown.fieldwork.printing.artwork import Artwork
from lookdown.physics.conditions import Conditions
from lookdown.physics.sensor import draw_exposures, recorded
from lookdown.results.field import Role
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.srgb import to_linear

OTHER_COLOURS = np.random.default_rng(0).integers(0, 256, (1, 300, 3), np.uint8)
"""A picture of colours that the chart does not have."""
_EARTH = np.array([132, 120, 100])
_SLANTED = np.array([[-0.52, -0.38], [0.36, -0.55], [0.58, 0.42], [-0.42, 0.6]])
_FINE = 4


def _ground(size):
    """Mottled earth of this width and height, in sRGB from 0 to 1."""
    mottle = _EARTH + np.random.default_rng(0).normal(0, 12, (12, 12, 1))
    return cv2.resize(np.float32(mottle / 255), size, interpolation=cv2.INTER_CUBIC)


class SimulatedCamera:
    """The simulation's own light, tone curve, sharpening and noise, with these settings."""

    def __init__(self, camera, medium=None, stops=0):
        self.conditions = Conditions(camera=camera).but(medium=medium)
        self.medium = self.conditions.inks
        self.blur_px = self.conditions.camera.blur_px
        self._light = light_in_scene(_ground((64, 64)).reshape(-1, 3), self.conditions)
        self._gain = 2**stops

    def ground_light(self, picture):
        return self.conditions.response.light_of(torch.from_numpy(picture)).numpy()

    def print_light(self, reflectance):
        return np.float32(self._light.on(reflectance, np.zeros(2)) * self._gain)

    def develop(self, light):
        return self.conditions.response.developed(torch.from_numpy(light)).numpy()

    def finish(self, picture, rng):
        camera = self.conditions.camera
        sharp = self.conditions.response.sharpened(torch.from_numpy(picture).permute(2, 0, 1)[None])
        return to_8_bit(
            recorded(sharp.clamp(0, 1).contiguous(), camera, draw_exposures(camera, [rng], [False]))[0]
        )


class AnotherCamera:
    """Shares no step with the simulation. It raises saturation, curves each channel, and has its own mask."""

    def __init__(self, blur_px, medium):
        self.blur_px = blur_px
        self.medium = medium

    def ground_light(self, picture):
        return picture**2.2

    def print_light(self, reflectance):
        return reflectance * np.float32([0.88, 0.85, 0.8])

    def develop(self, light):
        grey = light.mean(-1, keepdims=True)
        encoded = (grey + 1.15 * (light - grey)).clip(0, 1) ** (1 / 2.2)
        return encoded + 0.3 * (3 * encoded**2 - 2 * encoded**3 - encoded)

    def finish(self, picture, rng):
        sharp = picture + 0.5 * (picture - cv2.GaussianBlur(picture, (0, 0), 0.75))
        return (255 * sharp + rng.normal(0, 1.5, sharp.shape)).round().clip(0, 255).astype(np.uint8)


def film(pixels, camera, side_px, count, markers=True):
    """The frames of a hover that sees the print at a slant and lit unevenly, and its outline in the first."""
    rng = np.random.default_rng(0)
    size = np.array([16 * round(side_px / 6), 16 * round(side_px / 6.6)])
    earth = camera.ground_light(_ground((_FINE * size).tolist()))
    side = 3 * math.ceil(_FINE * side_px / 3)
    artwork = Artwork.of(pixels, side, side, Role.PATCH if markers else None)
    # The light that leaves the sheet, and then whether there is paper.
    sheet = np.zeros((round(artwork.height_mm), side, 4), np.float32)
    for picture, area in artwork.pictures:
        x, y, width, height = map(round, area)
        light = camera.print_light(reflectance_of(picture, camera.medium))
        sheet[y : y + height, x : x + width, :3] = cv2.resize(
            light, (width, height), interpolation=cv2.INTER_AREA
        )
        sheet[y : y + height, x : x + width, 3] = 1
    sheet[..., :3] *= np.linspace(0.95, 1.05, side)[:, None]
    top = artwork.pictures[0].area.y
    on_sheet = outlines.of_box((0, top, side, top + side))
    in_frames = size / 2 + rng.normal(0, 1.5, (count, 1, 2)) + _SLANTED * side_px
    frames = []
    for outline in in_frames:
        to_frame = cv2.getPerspectiveTransform(np.float32(on_sheet - 0.5), np.float32(_FINE * outline - 0.5))
        layers = cv2.warpPerspective(sheet, to_frame, (_FINE * size).tolist())
        blurred = cv2.GaussianBlur(
            layers[..., :3] + earth * (1 - layers[..., 3:]), (0, 0), _FINE * camera.blur_px
        )
        light = cv2.resize(blurred, size.tolist(), interpolation=cv2.INTER_AREA)
        frames.append(camera.finish(camera.develop(light), rng))
    return frames, in_frames[0]


def error_on_other_colours(camera, truth):
    """How far `OTHER_COLOURS` through a camera file or preset are from those through the `truth`.

    It is taken at the best exposure, since that belongs to the day and is not calibrated.
    """

    def colours(through):
        return to_linear(through.develop(through.print_light(reflectance_of(OTHER_COLOURS, through.medium))))

    def error(stops):
        return delta_e(colours(SimulatedCamera(camera, stops=stops)), colours(truth)).mean()

    return minimize_scalar(error, bounds=(-1.5, 1.5), options={"xatol": 0.01}).fun
