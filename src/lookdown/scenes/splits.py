"""Training, validation and test scenes, with no source scene on both sides of a split that we make."""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.chipping import crop
from lookdown.scenes.classes import left_out_centres
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene, Window

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.12
_MIN_BLOCK_PX = 256
_BLOCKS_ACROSS = 8
_FORMATS_WITHOUT_SOURCES = ("coco", "yolo", "voc", "images")


@dataclass(frozen=True)
class Splits:
    train: list[Scene]
    validation: list[Scene]
    test: list[Scene]
    notes: list[str]
    """Plain sentences for the report."""


def split(dataset: Dataset) -> Splits:
    """The data's own splits, with any that it lacks made from whole sources. No seed plays a part."""
    train, validation, test, notes = _own_parts(dataset.scenes)
    made_by_us = not test
    if made_by_us or not validation:
        train, occupied = _sources(dataset, train, 3 if made_by_us else 2, notes)
        if made_by_us:
            train, test = _hold_out(train, _TEST_SHARE, occupied, leave=2)
            notes.append(
                "The data has no test split, so about 20% of it was set aside by source scene. "
                "A detector trained elsewhere may have seen those images."
            )
        train, validation = _hold_out(train, _VALIDATION_SHARE, occupied, leave=1)
    notes += _warnings(train, validation, test, dataset.labelled)
    return Splits(train, validation, test, notes)


def scored_scenes(dataset: Dataset) -> list[Scene]:
    """What `evaluate` scores: the test split, or everything where nothing is there to train on."""
    held_out = {scene.split for scene in dataset.scenes} in ({"test"}, {"validation"})
    if dataset.single_file or held_out or not dataset.labelled:
        return dataset.scenes
    return _own_parts(dataset.scenes)[2] or split(dataset).test


def _own_parts(scenes: list[Scene]) -> tuple[list[Scene], list[Scene], list[Scene], list[str]]:
    train = [scene for scene in scenes if scene.split in ("train", None)]
    validation = [scene for scene in scenes if scene.split == "validation"]
    test = [scene for scene in scenes if scene.split == "test"]
    if sum(map(bool, (train, validation, test))) < 2:
        return scenes, [], [], []
    notes = []
    if loose := sum(scene.split is None for scene in scenes):
        notes.append(f"Images that belong to no split ({loose}) are used for training.")
    if not test:
        return train, [], validation, [*notes, "The data's validation split serves as the test split."]
    if not train:
        return validation, [], test, ["The data's validation split serves as the training split."]
    return train, validation, test, notes


def _sources(
    dataset: Dataset, scenes: list[Scene], needed: int, notes: list[str]
) -> tuple[list[Scene], set[str]]:
    """The scenes to share out, in at least `needed` sources, and the sources that hold vehicles."""
    # Classes that were left out count too, or choosing classes would move the split.
    left_out, sources = left_out_centres(dataset), sorted({scene.source for scene in scenes})
    one_image_each = len(sources) == len(scenes)
    if len(sources) >= needed:
        if one_image_each and dataset.format in _FORMATS_WITHOUT_SOURCES:
            notes.append(
                "Each image counts as its own source scene. If some are frames of one clip or chips of "
                "one scene, scores and intervals are too hopeful: group them with --group-by."
            )
        return scenes, {scene.source for scene in scenes if len(scene.truth) or scene.name in left_out}
    # The same block of two frames need not show the same ground, so clips are not cut into blocks.
    blocks, occupied = _blocks(scenes if one_image_each else [], left_out)
    if len(blocks) < needed:
        raise LookdownError(
            f"{dataset.name} has too few source scenes to split ({', '.join(sources)}); {needed} are needed. "
            "Add imagery of other places, or name the sources with --group-by REGEX "
            "('.+' makes each image its own)."
        )
    notes.append("There are too few source scenes, so blocks of each image stand in for them.")
    return blocks, occupied


def _hold_out(
    scenes: list[Scene], share: float, occupied: set[str], leave: int
) -> tuple[list[Scene], list[Scene]]:
    """The scenes that stay, from at least `leave` sources, and about `share` of them that go."""
    sizes, target = Counter(scene.source for scene in scenes), share * len(scenes)

    def rank(source: str) -> tuple[int, bytes]:
        # Intervals resample sources, so several small ones are worth more than one big one.
        return sizes[source] if sizes[source] > target / 3 else 0, hashlib.sha256(source.encode()).digest()

    order = sorted(sizes, key=rank)
    reserved = sorted(order, key=lambda source: source in occupied)[-leave:]
    free = [source for source in order if source not in reserved]
    first = next((source for source in free if source in occupied), free[0])
    chosen, count = {first}, sizes[first]
    for source in free:
        if source != first and count + sizes[source] / 2 <= target:
            chosen.add(source)
            count += sizes[source]
    return [s for s in scenes if s.source not in chosen], [s for s in scenes if s.source in chosen]


def _blocks(scenes: list[Scene], left_out: dict[str, list[list[float]]]) -> tuple[list[Scene], set[str]]:
    blocks, occupied = [], set()
    for scene in scenes:
        points = np.vstack([np.rint(scene.truth.centres), *left_out.get(scene.name, [])])
        for window in _grid(scene):
            source = f"{scene.source} at {window.x},{window.y}"
            blocks.append(replace(crop(scene, window), source=source))
            if ((points >= window[:2]) & (points - window[:2] < window[2:])).all(axis=1).any():
                occupied.add(source)
    return blocks, occupied


def _grid(scene: Scene) -> list[Window]:
    side_px = max(_MIN_BLOCK_PX, math.sqrt(scene.width * scene.height) / _BLOCKS_ACROSS)

    def spans(length: int) -> list[tuple[int, int]]:
        edges = np.linspace(0, length, max(int(length / side_px), 1) + 1).astype(int)
        return list(zip(edges[:-1].tolist(), np.diff(edges).tolist(), strict=True))

    return [Window(x, y, w, h) for y, h in spans(scene.height) for x, w in spans(scene.width)]


def _warnings(train: list[Scene], validation: list[Scene], test: list[Scene], labelled: bool) -> list[str]:
    notes = []
    seen = {scene.source for scene in train + validation}
    if shared := sorted(seen & {scene.source for scene in test}):
        notes.append(
            f"The data's own test split shares source scenes with the rest ({len(shared)}, such as "
            f"{shared[0]}), so its scores may be too high."
        )
    for name, part in (("training", train), ("validation", validation), ("test", test)):
        if labelled and not any(len(scene.truth) for scene in part):
            notes.append(f"The {name} split holds no vehicles.")
    return notes
