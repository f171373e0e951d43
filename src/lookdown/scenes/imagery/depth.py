"""Scaling images that have more than 8 bits. Each image's white level comes from that image alone."""

from dataclasses import dataclass

import numpy as np

from lookdown.errors import LookdownError

# Only depths that sensors commonly have, so that the dark and bright chips of one collection get one level.
_USUAL_WHITE_LEVELS = tuple(2**bits - 1 for bits in (8, 11, 12, 14, 16))
_MEASURED_SIDE_PX = 160
_BRIGHT_PERCENTILE = 99.5
_DARK_PERCENTILE = 5
_MAX_REFLECTANCE = 2
_MAX_SHARE_OF_WHITE_BELOW_ZERO = 0.1
_USUAL_BRIGHT_FILLS = (32767, 65535)
_HIGHEST_NEGATIVE_FILL = -999


@dataclass(frozen=True)
class Levels:
    """How one image's stored values become brightness."""

    white: float
    """The stored value that reads as 1."""
    fills: tuple[float, ...] = ()
    """Values that stand for missing data where all bands have them."""

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """float32 [3, height, width] from 0 to 1, from [height, width, 3]. Missing data is black."""
        kept = np.where(_has_data(samples, self.fills)[..., None], samples, 0).transpose(2, 0, 1)
        return (kept.astype(np.float32, order="C") / np.float32(self.white)).clip(0, 1)


def measure_levels(name: object, samples: np.ndarray, nodata: float | None, white: float | None) -> Levels:
    """The levels of an image, from [height, width, 3] samples that reach its edges.

    Files say 16 bits for 11- or 12-bit data, so unless `white` is given it is measured from the samples.
    """
    samples = _thinned(samples)
    declared = () if nodata is None else (nodata,)
    fills = declared + _undeclared_fills(samples, declared)
    values = samples[_has_data(samples, fills)]
    levels = Levels(white or _white_level(values), fills)
    if len(values):
        _refuse_negative(name, values, levels.white)
    return levels


def _thinned(samples: np.ndarray) -> np.ndarray:
    """Evenly spaced rows and columns, the first and last among them."""
    rows, columns = (
        np.linspace(0, length - 1, min(length, _MEASURED_SIDE_PX)).astype(int) for length in samples.shape[:2]
    )
    return samples[np.ix_(rows, columns)]


def _has_data(samples: np.ndarray, fills: tuple[float, ...]) -> np.ndarray:
    """[height, width]. One band at a fill value is only a saturated colour."""
    has_data = np.isfinite(samples).all(axis=2)
    for fill in fills:
        has_data &= (samples != fill).any(axis=2)
    return has_data


def _undeclared_fills(samples: np.ndarray, declared: tuple[float, ...]) -> tuple[float, ...]:
    """Borders are often filled with a value far outside the picture's range, with no tag to say so."""
    values = samples[_has_data(samples, declared)]
    if not len(values):
        return ()
    lowest, highest = values.min().item(), values.max().item()
    fills = (lowest,) if lowest <= _HIGHEST_NEGATIVE_FILL else ()
    others = values[(values != highest).any(axis=1)]
    white_without_highest = _white_level(others)
    if white_without_highest >= _white_level(values):  # Hot pixels, or the picture's own white.
        return fills
    edges = np.concatenate([samples[0], samples[-1], samples[:, 0], samples[:, -1]])
    # One more bit is not enough: that is a cloud at the sensor's own limit.
    far_above = highest > 2 * white_without_highest + 1 and len(others) > 0
    fills_an_edge = far_above and (edges == highest).all(axis=1).any()
    if highest in _USUAL_BRIGHT_FILLS or fills_an_edge:
        return (*fills, highest)
    return fills


def _white_level(values: np.ndarray) -> int:
    """The lowest usual level that covers all but a few hot pixels."""
    lit = values[values > 0]
    bright = float(np.percentile(lit, _BRIGHT_PERCENTILE)) if len(lit) else 0
    if values.dtype.kind == "f" and bright < _MAX_REFLECTANCE:
        return 1
    beyond_16_bits = 2 ** int(bright).bit_length() - 1
    return next((level for level in _USUAL_WHITE_LEVELS if level >= bright), beyond_16_bits)


def _refuse_negative(name: object, values: np.ndarray, white: float) -> None:
    """Corrected reflectance dips a little below zero. Anything more is not brightness."""
    dark, bright = np.percentile(values.astype(float), [_DARK_PERCENTILE, _BRIGHT_PERCENTILE])
    if bright < 0 or dark < -_MAX_SHARE_OF_WHITE_BELOW_ZERO * white:
        raise LookdownError(
            f"{name} holds negative values ({dark:.3g} to {bright:.3g}), as decibels and normalised images "
            "do, and they would read as black. Convert it to the picture that your detector sees, from 0 "
            "upwards. For a file: gdal_translate -ot Byte -scale IN OUT.tif"
        )
