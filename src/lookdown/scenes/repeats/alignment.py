"""Whether two pictures show the same ground: many keypoints must agree on one turn, scale and shift."""

import numpy as np

from lookdown.scenes.repeats.keypoints import DESCRIPTOR_LENGTH, Keypoints

_MIN_SIMILARITY = 0.7
_MIN_AGREEING = 6
_MIN_AGREEING_SHARE = 0.2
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
        turn, shift, agreeing = _best_transform(positions[in_first], targets)
        # A caption or a logo also matches, but the ground around it then does not.
        in_overlap = np.count_nonzero(second.covers(turn * positions + shift))
        if agreeing >= max(_MIN_AGREEING, _MIN_AGREEING_SHARE * in_overlap):
            return True
    return False


def _matches(first: Keypoints, second: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the keypoints that are each other's closest, the most alike first."""
    similarity = first.descriptors.astype(np.float32) @ second.descriptors.astype(np.float32).T
    closest = similarity.argmax(axis=1)
    own = np.arange(len(closest))
    scores = similarity[own, closest] / DESCRIPTOR_LENGTH**2
    mutual = own[(similarity.argmax(axis=0)[closest] == own) & (scores > _MIN_SIMILARITY)]
    ranked = mutual[np.argsort(-scores[mutual], kind="stable")]
    return ranked, closest[ranked]


def _best_transform(points: np.ndarray, targets: np.ndarray) -> tuple[complex, complex, int]:
    """`turn * points + shift` lands on the most targets; the third value is how many.

    A complex factor both turns and scales, so any two matches fix one transform to try.
    """
    one, other = np.triu_indices(min(len(points), _BEST_MATCHES_TRIED), k=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        turns = (targets[one] - targets[other]) / (points[one] - points[other])
        shifts = targets[one] - turns * points[one]
        agreeing = (abs(np.outer(turns, points) + shifts[:, None] - targets) < _TOLERANCE_PX).sum(axis=1)
    plausible = (abs(turns) > 1 / _MAX_SCALE) & (abs(turns) < _MAX_SCALE)
    if not plausible.any():
        return 1, 0, 0
    best = np.where(plausible, agreeing, -1).argmax()
    return turns[best], shifts[best], int(agreeing[best])
