"""A sighting at a size that is quick to simulate whole: lining it up, and reading its cells."""

import math
from dataclasses import replace

import numpy as np
import torch

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.calibration.cells import CELL_COUNT, CELLS_ACROSS, CORE_SHARE
from lookdown.fieldwork.calibration.sightings import Sighting
from lookdown.fieldwork.calibration.simulating import Light, fine_cells, lit_for, places_on_print, recorded
from lookdown.fieldwork.srgb_tables import linear_table
from lookdown.physics.response import Response
from lookdown.physics.sensor import with_halved_colour
from lookdown.scenes.scene import Window
from lookdown.scenes.srgb import to_linear, to_srgb

_LARGEST_SIDE_PX = 200
_FINE_CELLS_ACROSS = 320
_RIM_PX = 3
"""Pixels this near the print's edge are blurred with what lies around it, and are not used."""
_SAME_PICTURE_FROM = 0.7
"""The correlation between the photograph and the simulation."""
_MOST_CORRECTION = 0.25
"""How far a corner may move when it is lined up, as a share of the print's side."""


class Overview:
    """A sighting, averaged down in linear light by a whole factor if it is large."""

    def __init__(self, sighting: Sighting) -> None:
        cv2 = import_extra("cv2", "field")
        self.sighting = sighting
        self._factor = math.ceil(sighting.side_px / _LARGEST_SIDE_PX)
        height, width = (side // self._factor for side in sighting.pixels.shape[:2])
        linear = cv2.LUT(sighting.pixels[: height * self._factor, : width * self._factor], linear_table())
        self.photograph = to_srgb(cv2.resize(linear, (width, height), interpolation=cv2.INTER_AREA) / 65_535)
        """sRGB [height, width, 3], from 0 to 1."""
        self.outline = sighting.outline / self._factor
        places = places_on_print(self.outline, (height, width))
        rim = _RIM_PX / outlines.sides(self.outline)
        self._is_used = ((places > rim) & (places < 1 - rim)).all(2)
        within_cell, cells = np.modf(places[self._is_used] * CELLS_ACROSS)
        columns, rows = cells.astype(int).T
        self._cell_of_pixel = rows * CELLS_ACROSS + columns
        self._is_in_core = abs(within_cell - 0.5).max(1) <= CORE_SHARE / 2

    def simulated(
        self, reflectance: np.ndarray, light: Light, blur_px: float, response: Response
    ) -> np.ndarray:
        """The picture that the simulation gives in the place of `photograph`."""
        cells_a_pixel = max(round(_FINE_CELLS_ACROSS / outlines.area(self.outline) ** 0.5), 1)
        window = Window(0, 0, *self.photograph.shape[1::-1])
        cells = fine_cells(
            lit_for(reflectance, light, self.outline, cells_a_pixel), self.outline, window, cells_a_pixel
        )
        if self._factor > 1:
            # Averaging pixels down takes away nearly all that sharpening did.
            response = response._replace(sharpening=0.0)
        pictures = recorded(cells[None], cells_a_pixel, blur_px / self._factor, response)
        if self._factor == 1 and self.sighting.has_halved_colour:
            return (
                with_halved_colour(torch.from_numpy(pictures).permute(0, 3, 1, 2))[0].permute(1, 2, 0).numpy()
            )
        return pictures[0]

    def cell_means(self, picture: np.ndarray, cores_only: bool = False) -> np.ndarray:
        """[100, 3], linear: each cell's mean in a picture like `photograph`, or NaN if it has no pixels."""
        chosen = self._is_in_core if cores_only else slice(None)
        linear = to_linear(picture[self._is_used][chosen])
        cells = self._cell_of_pixel[chosen]
        counts = np.bincount(cells, minlength=CELL_COUNT)
        totals = np.array([np.bincount(cells, plane, CELL_COUNT) for plane in linear.T])
        return (totals / np.where(counts > 0, counts, np.nan)).T

    def lined_up_with(self, simulated: np.ndarray) -> Overview | None:
        """The same, with the outline at which `simulated` fits the photograph. None if the two differ."""
        cv2 = import_extra("cv2", "field")
        photograph, expected = (
            cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY)
            for picture in (self.photograph, simulated)
        )
        side_px = outlines.area(self.outline) ** 0.5
        to_simulated = np.eye(3, dtype=np.float32)
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-5
        try:
            # Blurred at first, so that a corner that is half a cell off is still drawn the right way.
            for smoothing_px in (2 * round(side_px / 16) + 1, 3):
                correlation, to_simulated = cv2.findTransformECC(
                    photograph,
                    expected,
                    to_simulated,
                    cv2.MOTION_HOMOGRAPHY,
                    until,
                    self._is_used.astype(np.uint8),
                    smoothing_px,
                )
        except cv2.error:  # How OpenCV says that the two are not alike.
            return None
        outline = cv2.perspectiveTransform(self.outline[None] - 0.5, np.linalg.inv(to_simulated))[0] + 0.5
        if correlation < _SAME_PICTURE_FROM or abs(outline - self.outline).max() > _MOST_CORRECTION * side_px:
            return None
        return Overview(replace(self.sighting, outline=outline * self._factor))

    def square_on(self, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """uint8: the print in a picture like `photograph`, upright and of this width and height."""
        cv2 = import_extra("cv2", "field")
        corners = outlines.of_box((0, 0, *size))
        to_view = cv2.getPerspectiveTransform(
            *((each - 0.5).astype(np.float32) for each in (self.outline, corners))
        )
        return cv2.warpPerspective((255 * picture).round().astype(np.uint8), to_view, size)
