"""Keypoints of a thumbnail, described so that a turned, mirrored or re-encoded copy gives the same ones."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

THUMBNAIL_PX = 128
DESCRIPTOR_LENGTH = 127
"""Descriptors are stored as int8 vectors of this Euclidean length."""
DIMENSIONS = 32

_FINE_BLUR_PX = 1.2
_COARSE_BLUR_PX = 3.0
_MIN_SPACING_PX = 3
_MIN_CURVATURE = 0.03  # In grey levels. Compression noise on a blank picture stays below it.
_MAX_KEYPOINTS = 160
_RING_RADII_PX = np.array([2.5, 4.5, 6.5])
_RING_SAMPLES = 16
_RING_OFFSETS = _RING_RADII_PX[:, None] * np.exp(2j * np.pi * np.arange(_RING_SAMPLES) / _RING_SAMPLES)
# A longer ring holds more detail, so more of its harmonics are kept.
_RINGS = np.repeat([0, 1, 2], [3, 5, 7])
_HARMONICS = np.concatenate([np.arange(1, 4), np.arange(1, 6), np.arange(1, 8)])
_VARIANCE_FLOOR = 0.1
_MARGIN_PX = 7
_MIN_SPREAD = 2  # Grey levels. Below this, a picture is blank.


@dataclass(frozen=True)
class Keypoints:
    """The distinctive spots of one picture. Positions are complex numbers, x + iy, in thumbnail pixels."""

    positions: np.ndarray
    """complex64 [N]."""
    descriptors: np.ndarray
    """int8 [N, DIMENSIONS]."""
    width: int
    height: int

    def covers(self, positions: np.ndarray) -> np.ndarray:
        """Which positions lie where this picture could have a keypoint."""
        inside_x = (positions.real >= _MARGIN_PX) & (positions.real < self.width - _MARGIN_PX)
        return inside_x & (positions.imag >= _MARGIN_PX) & (positions.imag < self.height - _MARGIN_PX)


NO_KEYPOINTS = Keypoints(np.zeros(0, np.complex64), np.zeros((0, DIMENSIONS), np.int8), 0, 0)


def find_keypoints(thumbnail: np.ndarray) -> Keypoints:
    """From a uint8 [height, width] grey picture."""
    height, width = thumbnail.shape
    if min(height, width) <= 2 * _MARGIN_PX or np.ptp(thumbnail) <= _MIN_SPREAD:
        return NO_KEYPOINTS
    detail = _detail(thumbnail.astype(np.float32))
    positions = _spots(detail)
    mean, whitening = _whitening()
    descriptors = _unit_length((_describe(detail, positions) - mean) @ whitening) * DESCRIPTOR_LENGTH
    return Keypoints(positions, descriptors.round().astype(np.int8), width, height)


def _detail(picture: np.ndarray) -> np.ndarray:
    """The picture without its noise and without its slow changes of brightness."""
    return _blurred(picture, _FINE_BLUR_PX) - _blurred(picture, _COARSE_BLUR_PX)


@cache
def _whitening() -> tuple[np.ndarray, np.ndarray]:
    """The mean to subtract and the matrix to apply, so that unrelated spots get unlike descriptors.

    Any two spots share much, by the way they are found and posed. That part is measured on random pictures.
    """
    noise = np.random.default_rng(0).normal(0, 50, (16, THUMBNAIL_PX, THUMBNAIL_PX)).astype(np.float32)
    details = [_detail(_blurred(picture, 1.0)) for picture in noise]
    descriptors = np.concatenate([_describe(detail, _spots(detail)) for detail in details])
    variances, axes = np.linalg.eigh(np.cov(descriptors.T))
    # The floor keeps the weakest axes, which are mostly noise, from being magnified without limit.
    whitening = axes / np.sqrt(variances + _VARIANCE_FLOOR * variances.mean()) @ axes.T
    return descriptors.mean(axis=0), whitening


def _blurred(picture: np.ndarray, sigma_px: float) -> np.ndarray:
    """At this size, two matrix products are several times faster than a filter."""
    return _blur_matrix(picture.shape[0], sigma_px) @ picture @ _blur_matrix(picture.shape[1], sigma_px).T


@lru_cache(maxsize=512)
def _blur_matrix(length: int, sigma_px: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(length), np.arange(length)) / sigma_px
    weights = np.where(abs(distances) < 4, np.exp(-(distances**2) / 2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _spots(detail: np.ndarray) -> np.ndarray:
    """Peaks of the Hessian's determinant: blobs and corners, but not edges, where a match can slide."""
    centre = detail[1:-1, 1:-1]
    across = detail[1:-1, 2:] + detail[1:-1, :-2] - 2 * centre
    down = detail[2:, 1:-1] + detail[:-2, 1:-1] - 2 * centre
    diagonal = (detail[2:, 2:] + detail[:-2, :-2] - detail[2:, :-2] - detail[:-2, 2:]) / 4
    strength = np.zeros_like(detail)
    strength[1:-1, 1:-1] = across * down - diagonal**2

    inner = strength[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
    is_peak = (inner >= _strongest_nearby(strength)) & (inner > _MIN_CURVATURE**2)
    ys, xs = np.divmod(np.flatnonzero(is_peak), inner.shape[1])
    strongest = np.argsort(-inner[ys, xs], kind="stable")[:_MAX_KEYPOINTS]
    ys = ys[strongest] + _MARGIN_PX
    xs = xs[strongest] + _MARGIN_PX
    peaks = strength[ys, xs]
    x = xs + _peak_offset(strength[ys, xs - 1], peaks, strength[ys, xs + 1])
    y = ys + _peak_offset(strength[ys - 1, xs], peaks, strength[ys + 1, xs])
    return (x + 1j * y).astype(np.complex64)


def _strongest_nearby(strength: np.ndarray) -> np.ndarray:
    """The maximum in a square around each pixel that is clear of the margin."""
    for _ in range(2):  # Down the rows, then, transposed, along them.
        end = len(strength) - _MARGIN_PX
        shifts = range(-_MIN_SPACING_PX, _MIN_SPACING_PX + 1)
        strength = np.max([strength[_MARGIN_PX + shift : end + shift] for shift in shifts], axis=0).T
    return strength


def _peak_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where a parabola through three neighbours has its top, within half a pixel of the middle one."""
    return (after - before) / (2 * (2 * peak - before - after).clip(min=1e-9))


def _describe(detail: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The Fourier series of three rings around each position, turned and mirrored to a standard pose."""
    series = np.fft.rfft(_interpolated(detail, positions[:, None, None] + _RING_OFFSETS.astype(np.complex64)))
    # The first harmonic points to the brighter side. Turning a picture turns harmonic m by m times the angle.
    bright_side = np.angle(series[:, :, 1].sum(axis=1))
    harmonics = series[:, _RINGS, _HARMONICS] * np.exp(-1j * np.outer(bright_side, _HARMONICS))
    # Mirroring changes the sign of every imaginary part.
    handedness = np.copysign(1, harmonics.imag[:, _HARMONICS == 2].sum(axis=1, keepdims=True))
    ring_means = series[:, 1:, 0].real / 2
    return _unit_length(np.hstack([harmonics.real, harmonics.imag * handedness, ring_means]))


def _unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)


def _interpolated(picture: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Bilinear samples of a picture at complex positions."""
    height, width = picture.shape
    left = np.floor(positions.real).clip(0, width - 2)
    top = np.floor(positions.imag).clip(0, height - 2)
    across = positions.real - left
    first = (top * width + left).astype(np.intp)
    upper = picture.take(first) * (1 - across) + picture.take(first + 1) * across
    lower = picture.take(first + width) * (1 - across) + picture.take(first + width + 1) * across
    return upper + (lower - upper) * (positions.imag - top)
