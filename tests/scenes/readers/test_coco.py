import json

import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.opening import open_data
from lookdown.scenes.splits import scored_scenes
from tests.miniatures import scene, write_image, write_text


def write(path, image, box=None, entry=None, **sections):
    write_image(image, scene("a"))
    document = {
        "images": [{"id": 0, "file_name": image.name, "width": 96, "height": 64} | (entry or {})],
        "annotations": [{"id": 0, "image_id": 0, "category_id": 7, "bbox": [1, 2, 3, 4]} | (box or {})],
        "categories": [{"id": 7, "name": "car"}],
    }
    write_text(path, [json.dumps(document | sections)])
    return path


def test_the_official_layout(tmp_path):
    for part in ("train2017", "val2017"):
        file = write(tmp_path / f"annotations/instances_{part}.json", tmp_path / part / "a.png")
    write(tmp_path / "annotations/captions_val2017.json", tmp_path / "val2017/a.png", annotations=[{}])
    data = open_data(tmp_path)
    assert [(s.name, s.split) for s in data.scenes] == [
        ("train2017/a.png", "train"),
        ("val2017/a.png", "validation"),
    ]
    assert [note.reason for note in data.skipped] == ["not a COCO box file"]
    alone = open_data(file)
    assert alone.single_file and [(s.name, s.id) for s in alone.scenes] == [("val2017/a.png", 0)]


def test_stated_areas_are_kept(tmp_path):
    data = open_data(write(tmp_path / "a.json", tmp_path / "a.png", {"area": 9.5}), merge_classes=True)
    assert data.scenes[0].truth.outline_areas.tolist() == [9.5]


def test_roboflow(tmp_path):
    categories = [
        {"id": 0, "name": "cars", "supercategory": "none"},
        {"id": 7, "name": "car", "supercategory": "cars"},
    ]
    for part in ("train", "valid", "test"):
        write(tmp_path / part / "_annotations.coco.json", tmp_path / part / "a.png", categories=categories)
    data = open_data(tmp_path)
    assert (data.classes, data.category_ids) == (["car"], [7])
    assert {(s.split, s.name[:2], *s.truth.labels) for s in data.scenes} == {
        ("train", "tr", 0),
        ("validation", "va", 0),
        ("test", "te", 0),
    }


def test_files_that_number_their_classes_differently(tmp_path):
    write(tmp_path / "train.json", tmp_path / "a.png")
    categories = [{"id": 7, "name": "bus"}, {"id": 8, "name": "car"}]
    write(tmp_path / "test.json", tmp_path / "b.png", categories=categories)
    data = open_data(tmp_path)
    assert data.category_ids == [7, 8]
    assert {s.split: data.classes[s.truth.labels[0]] for s in data.scenes} == {"train": "car", "test": "bus"}


def test_crowds_foreign_paths_and_unlisted_images(tmp_path):
    write(tmp_path / "a.json", tmp_path / "x/a.png", {"iscrowd": 1}, {"file_name": "C:\\data\\a.png"})
    write_image(tmp_path / "x/b.png", scene("b"))
    data = open_data(tmp_path)
    assert (len(data.scenes[0].truth), data.scenes[0].ignored.boxes.tolist()) == (0, [[1, 2, 4, 6]])
    assert data.skipped == [(str(tmp_path / "x/b.png"), "image has no annotations")]


def write_listing(path, names, files):
    """A file that lists `names`, with a box on the last of them, beside the images `files`."""
    for file in files:
        write_image(path.parent / file, scene("a"))
    images = [{"id": id, "file_name": name} for id, name in enumerate(names)]
    return write(path, path.parent / files[0], {"image_id": len(names) - 1}, images=images)


def test_split_folders_inside_one_file(tmp_path):
    names = ["train/a.png", "images/val/a.png", "test/a.png"]
    file = write_listing(tmp_path / "annotations.json", names, names)
    for data in (open_data(tmp_path), open_data(file)):
        assert [s.split for s in data.scenes] == ["train", "validation", "test"]
        assert [s.name for s in scored_scenes(data)] == ["test/a.png"]


@pytest.mark.parametrize(
    ("file", "name", "present"),
    [
        ("a.json", "flight2/a.png", "flight1/a.png"),
        ("a.json", "north/images/a.png", "south/images/a.png"),
        ("a.json", "test/a.png", "train/a.png"),
        ("a.json", "D:\\survey\\flight2\\a.png", "flight1/a.png"),
        ("flight2.json", "a.png", "flight1/a.png"),
    ],
)
def test_a_namesake_does_not_stand_in_for_a_missing_image(tmp_path, file, name, present):
    write_listing(tmp_path / file, [name], [present])
    with pytest.raises(LookdownError, match=r"a.png, which is missing"):
        open_data(tmp_path)


@pytest.mark.parametrize("start", ["C:\\data\\", "/home/someone/", "../../old/", "s3://bucket/", "data/"])
def test_namesakes_are_told_apart_by_their_folders(tmp_path, start):
    files = ["site_a/images/1.png", "site_b/images/1.png"]
    write_listing(tmp_path / "a.json", [start + file for file in files], files)
    assert [(s.name, len(s.truth)) for s in open_data(tmp_path).scenes] == [(files[0], 0), (files[1], 1)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"box": {"image_id": 5}}, r"a.json, annotations\[0\]: '5'"),
        ({"box": {"category_id": 5}}, r"annotations\[0\]: '5'"),
        ({"box": {"bbox": [1, 2, 3]}}, r"annotations\[0\].*bbox"),
        ({"box": {"bbox": [1, 2, 3, float("nan")]}}, "not finite"),
        ({"entry": {"gsd": "15cm"}}, "gsd is '15cm'"),
        ({"entry": {"width": 192, "height": 128}}, "96 x 64 px, but .*a.json says 192 x 128"),
        ({"entry": {"width": 64, "height": 96}}, "EXIF"),
        ({"categories": [{"id": 7, "name": "a"}] * 2}, "used twice"),
        ({"categories": [{"id": 7, "name": None}]}, r"annotations\[0\]: its class has no name"),
        ({"annotations": None}, 'no "annotations" list'),
        ({"annotations": [{"image_id": 0, "category_id": 7, "bbox": [0.1] * 4}] * 2}, "Give pixels"),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    with pytest.raises(LookdownError, match=message):
        open_data(write(tmp_path / "a.json", tmp_path / "a.png", **change))


def test_a_broken_or_repeated_split_is_not_passed_over(tmp_path):
    write(tmp_path / "train.json", tmp_path / "a.png")
    write(tmp_path / "test.json", tmp_path / "a.png")
    with pytest.raises(LookdownError, match=r"test.json and again in .*train.json"):
        open_data(tmp_path)
    (tmp_path / "test.json").write_text("")
    with pytest.raises(LookdownError, match=r"test.json, line 1"):
        open_data(tmp_path)
