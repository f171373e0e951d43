"""The few pairs of pictures worth comparing, found by sorting their descriptors and not by trying all."""

from collections.abc import Iterator, Sequence

import numpy as np

from lookdown.scenes.repeats.keypoints import DESCRIPTOR_LENGTH, DIMENSIONS, Keypoints

_SORTS = 6
_HASH_BITS = 32
_MIN_SIMILARITY = 0.9
_MIN_VOTES = 2
_CHUNK = 20_000


def candidate_pairs(pictures: Sequence[Keypoints], groups: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of pictures in different groups that have keypoints alike, those with the most first."""
    descriptors = np.concatenate([picture.descriptors for picture in pictures])
    picture_of = np.repeat(np.arange(len(pictures)), [len(picture.positions) for picture in pictures])
    matches = np.hstack([*_alike_keypoints(descriptors, groups[picture_of])])
    # One keypoint has one vote for each other picture, however many sorts find it.
    votes = np.unique(matches.min(axis=0) * len(pictures) + picture_of[matches.max(axis=0)])
    keypoint, other = np.divmod(votes, len(pictures))
    pairs, counts = np.unique(picture_of[keypoint] * len(pictures) + other, return_counts=True)
    best_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _MIN_VOTES)]
    return [divmod(pair, len(pictures)) for pair in pairs[best_first].tolist()]


def _alike_keypoints(descriptors: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    """[2, N] indices, in parts. Like descriptors get like hashes, so a sort tends to make them neighbours."""
    yield np.zeros((2, 0), np.int64)
    if not len(descriptors):
        return
    rng = np.random.default_rng(0)  # Fixed, since a split must not change between runs.
    for _ in range(_SORTS):
        directions = np.linalg.qr(rng.normal(size=(DIMENSIONS, _HASH_BITS)))[0].astype(np.float32)
        order = _sorted_by_hash(descriptors, directions)
        neighbours = order[_neighbours_in_other_groups(groups[order])]
        for start in range(0, neighbours.shape[1], _CHUNK):
            pairs = neighbours[:, start : start + _CHUNK]
            first, second = descriptors.take(pairs, axis=0).astype(np.float32)
            yield pairs[:, np.einsum("nd,nd->n", first, second) > _MIN_SIMILARITY * DESCRIPTOR_LENGTH**2]


def _sorted_by_hash(descriptors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each bit of a hash says on which side of one random plane a descriptor lies."""
    hashes = [
        np.packbits(descriptors[start : start + _CHUNK].astype(np.float32) @ directions > 0)
        for start in range(0, len(descriptors), _CHUNK)
    ]
    # With each index in the low half of its key, a plain sort does the work of a slower stable argsort.
    keys = np.concatenate(hashes).view(">u4").astype(np.int64) << 31 | np.arange(len(descriptors))
    return np.sort(keys) & (2**31 - 1)


def _neighbours_in_other_groups(groups: np.ndarray) -> np.ndarray:
    """[2, N]: each place in a row, with the nearest places before and after it that are in another group."""
    starts_run = np.r_[True, groups[1:] != groups[:-1]]
    run_starts = np.r_[np.flatnonzero(starts_run), len(groups)]
    run = np.cumsum(starts_run) - 1
    places = np.arange(len(groups))
    after = np.stack([places, run_starts[run + 1]])
    before = np.stack([places, run_starts[run] - 1])
    # The first of a run is already paired with the place before it.
    return np.hstack([after[:, after[1] < len(groups)], before[:, (run > 0) & ~starts_run]])
