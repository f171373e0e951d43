from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown.errors import LookdownError
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.opening import open_data
from lookdown.scenes.splits import scored_scenes, split
from tests.miniatures import scene

BOX = [[10, 10, 30, 30]]


def data(scenes, **fields):
    return Dataset("data", "coco", ["car", "bus"], [1, 2], scenes, **fields)


def sources(count, part=None, start=0):
    return [scene(f"{part}{n}", BOX, source=f"s{n}", split=part) for n in range(start, start + count)]


def names(splits):
    return [sorted(s.name for s in part) for part in (splits.train, splits.validation, splits.test)]


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from([None, 0, 1])), min_size=3, max_size=20))
def test_sources_stay_whole_whatever_the_order_or_the_classes(groups):
    scenes = [
        scene(f"{n}_{k}", source=str(n)) if label is None else scene(f"{n}_{k}", BOX, [label], source=str(n))
        for n, (size, label) in enumerate(groups)
        for k in range(size)
    ]
    splits = split(data(scenes))
    parts = splits.train, splits.validation, splits.test
    assert "no test split" in " ".join(splits.notes) and all(parts) and sum(map(len, parts)) == len(scenes)
    assert sum(len({s.source for s in part}) for part in parts) == len(groups)
    assert names(split(select_classes(data(scenes[::-1]), ["bus"], merge=True))) == names(splits)
    if sum(label is not None for _, label in groups) >= 3:
        assert all(any(len(s.truth) for s in part) for part in parts)


def test_shares():
    assert [len(part) for part in names(split(data(sources(100))))] == [70, 10, 20]


def test_validation_is_the_test_split_where_there_is_no_other():
    dataset = data(sources(10, "train") + sources(3, "validation", start=9))
    splits = split(dataset)
    assert splits.test == scored_scenes(dataset) == dataset.scenes[10:]
    assert "no test split" not in " ".join(splits.notes) and len(splits.validation) == 1
    assert "shares source scenes" in splits.notes[-1]


def test_three_own_splits_are_left_alone():
    parts = [sources(1, "train"), sources(1, "validation", 1), sources(1, "test", 2)]
    splits = split(data([part[0] for part in parts]))
    assert [splits.train, splits.validation, splits.test] == parts and not splits.notes


def test_one_large_raster_is_split_into_blocks():
    boxes = [[x, 600, x + 20, 620] for x in (50, 400, 900)]
    dataset = data([scene("big", boxes, [0, 1, 0], size=(1024, 1024))])
    splits = split(dataset)
    parts = splits.train, splits.validation, splits.test
    assert sum(s.width * s.height for part in parts for s in part) == 1024**2
    assert [sum(len(s.truth) for s in part) for part in parts] == [1, 1, 1]
    assert names(split(select_classes(dataset, ["bus"], merge=False))) == names(splits)


def test_a_clip_of_a_few_frames_cannot_be_split():
    with pytest.raises(LookdownError, match=r"too few source scenes.*--group-by"):
        split(data([replace(s, source="clip") for s in sources(4)]))


def test_what_evaluate_scores():
    assert len(scored_scenes(data(sources(10)))) == 2
    assert len(scored_scenes(data(sources(10), single_file=True))) == 10
    assert len(scored_scenes(data(sources(10), labelled=False))) == 10
    assert len(scored_scenes(data(sources(10, "test")))) == 10


def test_oirds(real_data):
    splits = split(open_data(real_data / "oirds"))
    assert (len(splits.test), len({s.source for s in splits.test}), splits.repeated_test_images) == (
        238,
        24,
        2,
    )
    assert len(splits.validation) == pytest.approx(0.12 * 655, abs=5)
    assert len({s.source for s in splits.validation}) >= 10
    assert all(s.gsd_m for s in splits.train)
