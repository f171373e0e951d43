"""Training, validation and test scenes, with no source scene on both sides of a split that we make."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from lookdown.errors import LookdownError
from lookdown.scenes.blocks import cut_into_blocks
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.nouns import noun_of
from lookdown.scenes.repeats.search import joined_sources, repeated_scenes
from lookdown.scenes.scene import Scene
from lookdown.scenes.time_split import hold_out_by_time

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.12
_MAX_JOINED_SHARE = 0.85
_FORMATS_WITHOUT_SOURCES = ("coco", "yolo", "voc", "cvat", "label-studio", "images")


@dataclass(frozen=True)
class Splits:
    """A data set's three parts, and what a reader of their scores should know."""

    train: list[Scene]
    validation: list[Scene]
    test: list[Scene]
    notes: list[str]
    """Plain sentences for the report."""
    repeated_test_images: int = 0
    """How many test images repeat or overlap a training or validation image, judged by their pixels."""
    may_overlap: bool = False
    """Whether the test scenes were set apart without comparing their pixels with the others'."""


@dataclass(frozen=True)
class _Division:
    """Scenes that were shared out: the training scenes, and one held-out part for each share asked for."""

    train: list[Scene]
    held_out: list[list[Scene]]
    notes: list[str]
    may_overlap: bool = False


_known_parts: WeakKeyDictionary[Dataset, Splits] = WeakKeyDictionary()
_known_splits: WeakKeyDictionary[Dataset, Splits] = WeakKeyDictionary()


def split(dataset: Dataset) -> Splits:
    """The data's own splits, with any that it lacks made from whole sources. No seed plays a part."""
    if dataset not in _known_splits:
        parts = _parts_of(dataset)
        if parts.may_overlap:
            parts = _with_repeats_counted(dataset, parts)
        _known_splits[dataset] = _with_warnings(dataset, parts)
    return _known_splits[dataset]


def train_and_validation(dataset: Dataset) -> tuple[list[Scene], list[Scene]]:
    """Those two parts of `split`, without the time that it takes to look for repeats of the test images."""
    parts = _parts_of(dataset)
    return parts.train, parts.validation


def _parts_of(dataset: Dataset) -> Splits:
    if dataset not in _known_parts:
        _known_parts[dataset] = _all_parts(dataset)
    return _known_parts[dataset]


def scored_scenes(dataset: Dataset) -> list[Scene]:
    """What `evaluate` scores: the test split, or everything where nothing is there to train on."""
    all_held_out = {scene.split for scene in dataset.scenes} in ({"test"}, {"validation"})
    if dataset.single_file or all_held_out or not dataset.labelled:
        return dataset.scenes
    return _own_parts(dataset.scenes).test or split(dataset).test


def _own_parts(scenes: list[Scene]) -> Splits:
    """The parts that the data names. Those that it lacks are empty."""
    train = [scene for scene in scenes if scene.split in ("train", None)]
    validation = [scene for scene in scenes if scene.split == "validation"]
    test = [scene for scene in scenes if scene.split == "test"]
    if len([part for part in (train, validation, test) if part]) < 2:
        return Splits(train=scenes, validation=[], test=[], notes=[])
    notes = []
    if loose := sum(scene.split is None for scene in scenes):
        notes.append(f"Images that belong to no split ({loose}) are used for training.")
    if not test:
        notes.append("The data's validation split serves as the test split.")
        return Splits(train=train, validation=[], test=validation, notes=notes)
    if not train:
        notes.append("The data's validation split serves as the training split.")
        return Splits(train=validation, validation=[], test=test, notes=notes)
    return Splits(train, validation, test, notes)


def _all_parts(dataset: Dataset) -> Splits:
    own = _own_parts(dataset.scenes)
    if own.validation:
        return replace(own, may_overlap=True)
    if own.test:
        division = _divide(dataset, own.train, [_VALIDATION_SHARE])
        notes = own.notes + division.notes
        return Splits(division.train, division.held_out[0], own.test, notes, may_overlap=True)
    division = _divide(dataset, own.train, [_TEST_SHARE, _VALIDATION_SHARE])
    test, validation = division.held_out
    note = (
        "The data has no test split, so about 20% of it was set aside. "
        "A detector trained elsewhere may have seen those images."
    )
    return Splits(division.train, validation, test, [*division.notes, note], may_overlap=division.may_overlap)


def _divide(dataset: Dataset, scenes: list[Scene], shares: list[float]) -> _Division:
    """Hold out each share in turn: by source where there are enough, and else by block or by time."""
    needed = len(shares) + 1
    named = {scene.source for scene in scenes}
    if len(scenes) == len(named) < needed:
        blocks, occupied = cut_into_blocks(scenes, dataset.left_out_centres)
        if len(blocks) < needed:
            raise _too_few_sources(dataset, named, needed)
        note = "There are too few source scenes, so blocks of each image stand in for them."
        return _divide_by_source(blocks, shares, occupied, [note])

    # The scenes of the desert site are made one by one, so none can overlap.
    joined_name = {name: name for name in named} if dataset.synthetic else joined_sources(scenes)
    joined = [_from_source(scene, joined_name[scene.source]) for scene in scenes]
    sizes = Counter(scene.source for scene in joined)
    notes = _notes_on_sources(dataset, len(scenes), len(named), len(sizes))
    # When overlaps chain nearly everything together, as in a survey flight, the few images left are no test.
    chained = len(sizes) < len(named) and max(sizes.values()) > _MAX_JOINED_SHARE * len(scenes)
    if len(sizes) < needed or chained:
        division = _divide_by_time(joined, shares, notes)
        if not all(division.held_out):
            raise _too_few_sources(dataset, set(sizes), needed)
        return division

    # The split by names stands unless it parts images that overlap, so that it moves only where it leaks.
    by_names = _divide_by_source(scenes, shares, _occupied(dataset, scenes), notes)
    parts = [
        [_from_source(scene, joined_name[scene.source]) for scene in part]
        for part in (by_names.train, *by_names.held_out)
    ]
    if sum(len({scene.source for scene in part}) for part in parts) == len(sizes):
        return _Division(parts[0], parts[1:], notes)
    return _divide_by_source(joined, shares, _occupied(dataset, joined), notes)


def _from_source(scene: Scene, source: str) -> Scene:
    return scene if scene.source == source else replace(scene, source=source)


def _occupied(dataset: Dataset, scenes: list[Scene]) -> set[str]:
    """The sources with targets. Classes that were left out count too, or choosing would move the split."""
    return {scene.source for scene in scenes if len(scene.truth) or scene.name in dataset.left_out_centres}


def _divide_by_source(
    scenes: list[Scene], shares: list[float], occupied: set[str], notes: list[str]
) -> _Division:
    held_out = []
    for done, share in enumerate(shares):
        chosen = _sources_to_hold_out(scenes, share, occupied, leave=len(shares) - done)
        held_out.append([scene for scene in scenes if scene.source in chosen])
        scenes = [scene for scene in scenes if scene.source not in chosen]
    return _Division(scenes, held_out, notes)


def _sources_to_hold_out(scenes: list[Scene], share: float, occupied: set[str], leave: int) -> set[str]:
    """Sources with about `share` of the scenes. At least `leave` sources stay, with targets if possible."""
    sizes = Counter(scene.source for scene in scenes)
    wanted = share * len(scenes)

    def rank(source: str) -> tuple[int, bytes]:
        # Intervals resample sources, so several small ones are worth more than one big one.
        size_if_big = sizes[source] if sizes[source] > wanted / 3 else 0
        return size_if_big, hashlib.sha256(source.encode()).digest()

    order = sorted(sizes, key=rank)
    reserved = sorted(order, key=lambda source: source in occupied)[-leave:]
    free = [source for source in order if source not in reserved]
    first = next((source for source in free if source in occupied), free[0])
    chosen = {first}
    count = sizes[first]
    for source in free:
        if source != first and count + sizes[source] / 2 <= wanted:
            chosen.add(source)
            count += sizes[source]
    return chosen


def _divide_by_time(scenes: list[Scene], shares: list[float], notes: list[str]) -> _Division:
    train = scenes
    held_out = []
    for share in shares:
        train, part = hold_out_by_time(train, share)
        held_out.append(part)
    in_gaps = len(scenes) - len(train) - sum(map(len, held_out))
    note = (
        "There are too few separate places or clips, so the images are split by time, in the order of their "
        f"names. Those in the gaps between the parts ({in_gaps}) are not used. Intervals come from blocks of "
        "neighbouring images, and say nothing about other places."
    )
    return _Division(train, held_out, [*notes, note], may_overlap=True)


def _too_few_sources(dataset: Dataset, sources: set[str], needed: int) -> LookdownError:
    return LookdownError(
        f"{dataset.where} has too few source scenes to split ({', '.join(sorted(sources))}): {needed} are "
        "needed, or a longer clip. Add imagery of other places. If these images do show separate places, "
        "name their sources with --group-by REGEX ('.+' makes each image its own)."
    )


def _notes_on_sources(dataset: Dataset, images: int, named: int, joined: int) -> list[str]:
    if joined < named:
        return [
            "Images that repeat or overlap each other are kept together, which turns "
            f"{named} source scenes into {joined}."
        ]
    if named == images and dataset.format in _FORMATS_WITHOUT_SOURCES:
        return [
            "Each image counts as its own source scene. If some are frames of one clip or chips of "
            "one scene, scores and intervals are too hopeful: group them with --group-by."
        ]
    return []


def _with_repeats_counted(dataset: Dataset, splits: Splits) -> Splits:
    repeats = {} if dataset.synthetic else repeated_scenes(splits.test, splits.train + splits.validation)
    if not repeats:
        return splits
    example = min(repeats, key=lambda scene: scene.name)
    note = (
        f"Some test images ({len(repeats)} of {len(splits.test)}) repeat or overlap training or validation "
        f"images, so scores on them may be too high. For example, {example.name} shows the same ground as "
        f"{repeats[example].name}."
    )
    return replace(splits, notes=[*splits.notes, note], repeated_test_images=len(repeats))


def _with_warnings(dataset: Dataset, splits: Splits) -> Splits:
    notes = list(splits.notes)
    own = _own_parts(dataset.scenes)
    trained_on = {scene.source for scene in own.train + own.validation}
    if shared := sorted(trained_on & {scene.source for scene in own.test}):
        notes.append(
            f"The data's own test split shares source scenes with the rest ({len(shared)}, such as "
            f"{shared[0]}), so its scores may be too high."
        )
    for name, part in (("training", splits.train), ("validation", splits.validation), ("test", splits.test)):
        if dataset.labelled and not any(len(scene.truth) for scene in part):
            notes.append(f"The {name} split holds no {noun_of(dataset).plural}.")
    return replace(splits, notes=notes)
