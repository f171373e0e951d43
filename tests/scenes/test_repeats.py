"""Splits that look at the pixels."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.opening import open_data
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.repeats import search
from lookdown.scenes.repeats.search import joined_sources, repeated_scenes
from lookdown.scenes.resampling import resized
from lookdown.scenes.scene import Scene
from lookdown.scenes.splits import scored_scenes, split

SIDE = 160


def ground(seed, width=2 * SIDE):
    cells = np.random.default_rng(seed).integers(0, 256, (SIDE // 3, width // 3), np.uint8)
    return Image.fromarray(cells).resize((width, SIDE), Image.Resampling.BICUBIC).convert("RGB")


def chip(picture, left=0):
    return picture.crop((left, 0, left + SIDE, SIDE))


def re_encoded(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=40)
    return Image.open(file)


def scene_of(name, picture, source=None, **fields):
    truth = Detections.of([[10, 10, 30, 30]], [0])
    return Scene(name, name, source or name, ArrayRaster(np.asarray(picture)), truth, **fields)


def unrelated(count, **fields):
    return [scene_of(f"other{number}", chip(ground(100 + number)), **fields) for number in range(count)]


def data(scenes):
    return Dataset("data", "coco", ["car"], [1], scenes)


def flight(frames, step_px, source=None):
    strip = ground(0, SIDE + frames * step_px)
    return [scene_of(f"frame_{number}", chip(strip, number * step_px), source) for number in range(frames)]


def frame_numbers(scenes):
    return [int(scene.name.removeprefix("frame_")) for scene in scenes]


REPEATS = {
    "re-encoded": lambda wide: re_encoded(chip(wide)),
    "mirrored": lambda wide: chip(wide).transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    "turned": lambda wide: chip(wide).rotate(110, Image.Resampling.BICUBIC),
    "enlarged and darker": lambda wide: chip(wide).resize((400, 400)).point(lambda level: level // 2),
    "next frame": lambda wide: chip(wide, 7).rotate(2, Image.Resampling.BICUBIC),
    "overlapping chip": lambda wide: chip(wide, SIDE * 3 // 4),
}


@pytest.mark.parametrize("kind", REPEATS)
def test_a_repeat_is_found_among_other_images(kind):
    original = scene_of("a", chip(ground(0)))
    repeat = scene_of("b", REPEATS[kind](ground(0)))
    others = unrelated(6)
    assert repeated_scenes([repeat, *others[:3]], [original, *others[3:]]) == {repeat: original}


def test_blank_images_and_a_shared_caption_join_nothing():
    pictures = [Image.new("RGB", (SIDE, SIDE), level) for level in ("black", "black", "grey", "grey")]
    caption = ground(50).crop((0, 0, SIDE, 24))
    for seed in range(4):
        pictures.append(chip(ground(seed)))
        pictures[-1].paste(caption)
    scenes = [scene_of(str(number), picture) for number, picture in enumerate(pictures)]
    assert len(set(joined_sources(scenes).values())) == len(scenes)


def test_our_split_keeps_repeats_together_in_any_order():
    scenes = []
    for seed in range(12):
        scenes += [
            scene_of(f"{seed}{side}", chip(ground(seed), left)) for side, left in (("a", 0), ("b", 90))
        ]
    splits = split(data(scenes))
    parts = splits.train, splits.validation, splits.test
    assert sum(len({scene.name[:-1] for scene in part}) for part in parts) == 12
    assert all(scene.source == scene.name[:-1] + "a" for part in parts for scene in part)
    assert "turns 24 source scenes into 12" in splits.notes[0]
    assert {scene.name for scene in split(data(scenes[::-1])).test} == {scene.name for scene in splits.test}


def test_the_datas_own_split_is_kept_and_its_repeats_are_counted():
    train = unrelated(6, split="train")
    pictures = [chip(ground(100), 40), re_encoded(chip(ground(101))), chip(ground(1))]
    test = [scene_of(f"test{number}", picture, split="test") for number, picture in enumerate(pictures)]
    splits = split(data(train + test))
    assert splits.test == test
    assert splits.repeated_test_images == 2
    assert "(2 of 3)" in splits.notes[-1]
    assert "test0 shows the same ground as other0" in splits.notes[-1]


def test_each_image_is_decoded_once_and_only_when_a_split_is_needed(monkeypatch):
    decoded = []
    monkeypatch.setattr(search, "thumbnail", lambda raster, side_px: decoded.append(raster))
    scenes = unrelated(4, split="train") + unrelated(2, split="test")
    scored_scenes(data(scenes))
    assert not decoded
    split(data(scenes))
    split(data([resized(scene, 0.5) for scene in scenes]))
    assert len(decoded) == len(scenes)


@pytest.mark.parametrize("source", ["clip", None], ids=["named as one clip", "joined by its pixels"])
def test_one_clip_splits_by_time_with_no_ground_in_two_parts(source):
    step_px = 40
    splits = split(data(flight(60, step_px, source)[::-1]))
    train, validation, test = map(frame_numbers, (splits.train, splits.validation, splits.test))
    assert test == list(range(48, 60))
    assert train[0] == 0 and len(train) > 30
    assert (min(test) - max(validation)) * step_px >= SIDE
    assert (min(validation) - max(train)) * step_px >= SIDE
    assert len({scene.source for scene in splits.test}) >= MIN_SOURCES
    assert splits.repeated_test_images == 0


def test_a_camera_that_stays_still_splits_by_time_and_is_told_of_the_repeats():
    splits = split(data(flight(40, 0, "clip")))
    assert frame_numbers(splits.test) == list(range(32, 40))
    assert max(frame_numbers(splits.validation)) == 29
    assert splits.repeated_test_images == 8


def test_a_few_loose_images_do_not_become_the_whole_test_split():
    assert len(split(data(flight(40, 60) + unrelated(2))).test) == 8


def test_a_search_is_remembered_until_a_pixel_changes(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    searched, find_keypoints = [], search.find_keypoints
    monkeypatch.setattr(search, "find_keypoints", lambda each: searched.append(1) or find_keypoints(each))

    def found(last_seed):
        searched.clear()
        scenes = [*unrelated(100), scene_of("the last", chip(ground(last_seed)))]
        repeats = repeated_scenes(scenes[-1:], scenes[:-1])
        return joined_sources(scenes)["the last"], [each.name for each in repeats.values()], bool(searched)

    assert found(107) == ("other7", ["other7"], True)
    assert found(107) == ("other7", ["other7"], False)
    assert found(1) == ("the last", [], True)


def test_a_damaged_image_does_not_stop_a_split(tmp_path):
    for seed in range(5):
        chip(ground(seed)).save(tmp_path / f"{seed}.jpg")
    (tmp_path / "0.jpg").write_bytes((tmp_path / "0.jpg").read_bytes()[:2000])
    assert len(split(open_data(tmp_path)).test) == 1


def test_two_real_clips_of_one_junction_are_joined(real_data):
    scenes = open_data(real_data / "aerial-cars").scenes
    joined = joined_sources(scenes)
    assert {name: first for name, first in joined.items() if name != first} == {"DJI_0013": "DJI_0005"}
    each_alone = joined_sources([replace(scene, source=scene.name) for scene in scenes])
    assert each_alone["MOS74.jpg"] != each_alone["DJI_0005-0018.jpg"]
