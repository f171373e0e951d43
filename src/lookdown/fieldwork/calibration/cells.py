"""A print as 10 x 10 cells, and the difference between two colours. Colours are compared cell by cell."""

import numpy as np
from PIL import Image

from lookdown.scenes.srgb import to_linear

CELLS_ACROSS = 10
CELL_COUNT = CELLS_ACROSS**2
_ROWS, _COLUMNS = np.divmod(np.arange(CELL_COUNT), CELLS_ACROSS)
IS_INNER = (np.minimum(_ROWS, _COLUMNS) > 0) & (np.maximum(_ROWS, _COLUMNS) < CELLS_ACROSS - 1)
"""[100], row by row. Errors are taken over these, as the outer ring is blurred with what lies around it."""
CELL_CENTRES = (np.c_[_COLUMNS, _ROWS] + 0.5) / CELLS_ACROSS * 2 - 1
"""[100, 2]: x and y, where the print spans -1 to 1."""
CORE_SHARE = 0.5
"""The middle of a cell, as a share of its side. Colours are fitted there, where neighbours bleed in least."""
FOLDS = 4
FOLD_OF_CELL = (_COLUMNS + 2 * _ROWS) % FOLDS
"""[100]: the cells in four sets, each spread over the whole print, for cross-validation."""

_SAMPLES_ACROSS_A_CELL = 4
_SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def to_lab(linear: np.ndarray) -> np.ndarray:
    """CIELAB [..., 3] under D65, from linear sRGB [..., 3]."""
    relative = linear @ _SRGB_TO_XYZ.T / _SRGB_TO_XYZ.sum(1)
    knee = 6 / 29
    curved = np.where(relative > knee**3, np.cbrt(relative), relative / (3 * knee**2) + 4 / 29)
    x, y, z = np.moveaxis(curved, -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)


def delta_e(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The CIE76 difference between linear sRGB colours [..., 3]."""
    return np.linalg.norm(to_lab(first) - to_lab(second), axis=-1)


def cell_means_of_file(pixels: np.ndarray) -> np.ndarray:
    """[100, 3]: the mean of each cell of a uint8 picture, in linear sRGB."""
    # Repeated first, so that a cell takes its true share of a pixel that its edge cuts.
    repeats = CELLS_ACROSS if max(pixels.shape) < 40 * CELLS_ACROSS else 1
    planes = to_linear(pixels.transpose(2, 0, 1) / np.float32(255)).repeat(repeats, 1).repeat(repeats, 2)
    size = CELLS_ACROSS, CELLS_ACROSS
    means = [np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BOX)) for plane in planes]
    return np.stack(means, -1).reshape(CELL_COUNT, 3).astype(float)


def samples_of_file(pixels: np.ndarray) -> np.ndarray:
    """uint8 [100, 16, 3]: some of the picture's pixels, evenly spaced over the core of each cell."""
    in_core = ((np.arange(_SAMPLES_ACROSS_A_CELL) + 0.5) / _SAMPLES_ACROSS_A_CELL - 0.5) * CORE_SHARE + 0.5
    places = (np.arange(CELLS_ACROSS)[:, None] + in_core) / CELLS_ACROSS
    rows, columns = ((places * length).astype(int) for length in pixels.shape[:2])
    return pixels[rows[:, None, :, None], columns[None, :, None, :]].reshape(CELL_COUNT, -1, 3)
