"""Whether two pictures show the same ground: many keypoints must agree on one turn, scale and shift."""

from functools import cache

import numpy as np

from lookdown.scenes.repeats.keypoints import DESCRIPTOR_LENGTH, Keypoints

_MIN_SIMILARITY = 0.7
_MIN_AGREEING = 6
_MIN_AGREEING_SHARE = 0.2
_MIN_SHARE_IN_EACH_HALF = 0.15
_TOLERANCE_PX = 1.5
_MAX_SCALE = 1.4
_BEST_MATCHES_TRIED = 10


def show_same_ground(first: Keypoints, second: Keypoints) -> bool:
    """True for copies, mirrored and turned ones too, and for pictures that overlap."""
    in_first, in_second = _matches(first, second)
    if len(in_first) < _MIN_AGREEING:
        return False
    targets = second.positions[in_second]
    for positions in (first.positions, first.positions.conj()):  # As it is, and mirrored.
        moved = _moved_to_fit(positions, in_first, targets)
        if moved is None:
            continue
        agrees = abs(moved[in_first] - targets) < _TOLERANCE_PX
        agreeing = targets[agrees]
        in_overlap = np.count_nonzero(second.covers(moved))
        if len(agreeing) < max(_MIN_AGREEING, _MIN_AGREEING_SHARE * in_overlap):
            continue
        # A caption or a logo matches too. It stays in its place, and the ground beside it does not match.
        stays_in_place = np.median(abs(first.positions[in_first[agrees]] - agreeing)) < _TOLERANCE_PX
        if not stays_in_place or _spread_over(agreeing, second.positions):
            return True
    return False


def _spread_over(agreeing: np.ndarray, keypoints: np.ndarray) -> bool:
    """Whether some of the agreeing points lie in each half of the keypoints: left, right, top and bottom."""
    left = np.mean(agreeing.real < np.median(keypoints.real))
    top = np.mean(agreeing.imag < np.median(keypoints.imag))
    return bool(min(left, 1 - left, top, 1 - top) >= _MIN_SHARE_IN_EACH_HALF)


def _matches(first: Keypoints, second: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the keypoints that are each other's closest, the most alike first."""
    similarity = first.descriptors.astype(np.float32) @ second.descriptors.astype(np.float32).T
    closest = similarity.argmax(axis=1)
    own = np.arange(len(closest))
    scores = similarity[own, closest] / DESCRIPTOR_LENGTH**2
    mutual = own[(similarity.argmax(axis=0)[closest] == own) & (scores > _MIN_SIMILARITY)]
    ranked = mutual[np.argsort(-scores[mutual], kind="stable")]
    return ranked, closest[ranked]


def _moved_to_fit(positions: np.ndarray, matched: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """All the positions, turned, scaled and shifted so that most of the `matched` land on their targets.

    A complex factor both turns and scales, so any two matches fix one transform to try.
    """
    points = positions[matched]
    one, other = _pairs(min(len(points), _BEST_MATCHES_TRIED))
    with np.errstate(divide="ignore", invalid="ignore"):
        turns = (targets[one] - targets[other]) / (points[one] - points[other])
    plausible = (abs(turns) > 1 / _MAX_SCALE) & (abs(turns) < _MAX_SCALE)
    if not plausible.any():
        return None
    turns = turns[plausible]
    shifts = targets[one[plausible]] - turns * points[one[plausible]]
    misses = abs(np.outer(turns, points) + shifts[:, None] - targets)
    best = (misses < _TOLERANCE_PX).sum(axis=1).argmax()
    return turns[best] * positions + shifts[best]


@cache
def _pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    one, other = np.triu_indices(count, k=1)
    return one, other
