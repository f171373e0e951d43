import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.chipping import crop
from lookdown.scenes.detections import Detections
from lookdown.scenes.opening import check_images, open_data, open_images
from lookdown.scenes.scene import Window
from tests.miniatures import scene, write_coco, write_image, write_text, write_yolo

BOXES = [[1, 1, 9, 9], [11, 11, 19, 19], [21, 21, 29, 29]]
CLASSES = ["Car", "Van", "Bus"]


@pytest.fixture
def folder(tmp_path):
    crowds = Detections.of(BOXES[:2], [0, 2])
    return write_coco(tmp_path, [scene("a_1", BOXES, [0, 1, 2], ignored=crowds, gsd_m=0.15)], CLASSES)


def test_classes_are_chosen_in_any_case(folder):
    data = open_data(folder, classes=["bus", "VAN"])
    assert (data.classes, data.category_ids) == (["Van", "Bus"], [2, 3])
    assert data.scenes[0].truth.boxes.tolist() == BOXES[1:]
    assert (data.scenes[0].truth.labels.tolist(), data.scenes[0].ignored.labels.tolist()) == ([0, 1], [1])
    assert data.skipped == [("images/a_1.png at 5,5", "box's class was not chosen")]


def test_merging_follows_choosing(folder):
    data = open_data(folder, classes=["bus", "van"], merge_classes=True)
    assert (data.classes, data.category_ids, data.original_classes) == (["vehicle"], [2], ["Van", "Bus"])
    assert data.merged and data.scenes[0].truth.labels.tolist() == [0, 0]


def test_options_override_the_data(folder):
    assert open_data(folder).scenes[0].gsd_m == 0.15
    [found] = open_data(folder, gsd_m=0.5, group_by="^[^_]+").scenes
    assert (found.gsd_m, found.source) == (0.5, "a")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"classes": ["tank"]}, "'tank'.*Car, Van, Bus"), ({"gsd_m": 0}, "above 0"), ({"format": "x"}, "coco")],
)
def test_bad_options(folder, options, message):
    with pytest.raises(LookdownError, match=message):
        open_data(folder, **options)


def test_two_formats_need_a_choice(folder):
    write_yolo(folder, [scene("a_1", BOXES[:1])], CLASSES)
    with pytest.raises(LookdownError, match=r"coco and yolo.*--format"):
        open_data(folder)
    assert [len(open_data(folder, format=name).scenes[0].truth) for name in ("coco", "yolo")] == [3, 1]


def test_a_folder_is_unlabelled_only_if_it_has_no_labels(tmp_path):
    write_image(tmp_path / "a.png", scene("a"))
    for name in ("README.txt", "._a.png", "__MACOSX/a.png"):
        write_text(tmp_path / name, ["not data"])
    (tmp_path / "loop").symlink_to(tmp_path)
    data = open_data(tmp_path)
    assert (data.format, data.labelled, len(data.scenes)) == ("images", False, 1)
    write_text(tmp_path / "boxes.csv", ["a.png,1,2,3,4"])
    with pytest.raises(LookdownError, match=r"boxes.csv is in no label format"):
        open_data(tmp_path)
    assert not open_data(tmp_path, format="images").labelled


@pytest.mark.parametrize("opener", [open_data, lambda path: open_images([path])])
def test_nothing_to_read(tmp_path, opener):
    with pytest.raises(LookdownError, match="has no images"):
        opener(tmp_path)
    with pytest.raises(LookdownError, match="does not exist"):
        opener(tmp_path / "absent")


def test_loose_images_keep_the_names_given(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert [s.name for s in open_images(["./images/a_1.png", "images"])] == [
        "./images/a_1.png",
        "images/a_1.png",
    ]


def test_one_split_can_be_asked_for(tmp_path):
    scenes = [scene(f"{n}_0", BOXES[:1], split="test" if n < 2 else "train") for n in range(12)]
    write_coco(tmp_path, scenes, CLASSES)
    parts = {name: open_data(tmp_path, split=name).scenes for name in ("train", "val", "test")}
    assert [len(part) for part in parts.values()] == [9, 1, 2]
    assert len({each.name for part in parts.values() for each in part}) == 12
    assert len(open_data(tmp_path / "test.json", split="test")) == 2
    with pytest.raises(LookdownError, match="no split 'dev'"):
        open_data(tmp_path, split="dev")


def test_bands_reach_the_pixels(folder):
    plain = open_data(folder).scenes[0].read()
    for scenes in (open_data(folder, bands=[3, 2, 1]).scenes, open_images([folder], bands=[3, 2, 1])):
        assert (scenes[0].read() == plain[::-1]).all()


def test_data_prints_as_a_line_and_is_named_without_its_path(tmp_path):
    folder = write_coco(tmp_path / "secret client/cars", [scene(f"{n}", BOXES) for n in range(5)], CLASSES)
    data = open_data(folder)
    assert (data.name, data.where) == ("cars", str(folder))
    assert repr(data) == "<Dataset 'cars' (coco): 5 images, 15 boxes, 3 classes>"
    assert repr(data.scenes) == "<5 scenes: images/0.png, images/1.png, images/2.png, ...>"


def test_an_image_that_vanished_is_found_through_its_crops(folder):
    chip = crop(open_data(folder).scenes[0], Window(0, 0, 8, 8))
    (folder / "images/a_1.png").unlink()
    with pytest.raises(LookdownError, match=r"a_1.png is missing"):
        check_images([chip])
