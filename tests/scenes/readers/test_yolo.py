import json

import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.opening import open_data
from tests.miniatures import scene, write_dota, write_image, write_text

ROW = "0 0.5 0.5 0.25 0.25"
BOX = [36, 24, 60, 40]


@pytest.fixture(autouse=True)
def no_ultralytics_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / ".settings"))


def lay_out(folder, *images, **texts):
    for image in images:
        write_image(folder / f"{image}.png", scene("a"))
        write_text(folder / f"{image.replace('images', 'labels')}.txt", [ROW])
    for name, text in texts.items():
        write_text(folder / ".".join(name.rsplit("_", 1)), text.format(root=folder).split("|"))
    return folder


@pytest.mark.parametrize(
    ("images", "texts"),
    [
        ("images/train/a images/val/a", {}),
        ("train/images/a valid/images/a", {"data_yaml": "train: ../train/images|val: ../valid/images|nc: 1"}),
        ("images/x/a images/y/a", {"data_yaml": "path: /gone|train: [images/x]|val: images/y|test:|nc: 1"}),
        ("x/a y/a", {"data_yaml": "train: {root}/x|val: {root}/y|nc: 1"}),
        ("x/images/a y/images/a", {"data_yaml": "train: C:\\old\\x\\images|val: /old/y/images|nc: 1"}),
        (
            "images/a images/b",
            {"my_yml": "train: 1.txt|val: 2.txt|nc: 1", "1_txt": "./images/a.png", "2_txt": "b.png"},
        ),
        ("obj/a obj/b", {"train_txt": "data/obj/a.png", "valid_txt": "data/obj/b.png"}),
        ("obj/a obj/b", {"train_txt": "a", "val_txt": "b"}),
    ],
)
def test_layouts(tmp_path, images, texts, monkeypatch):
    lay_out(tmp_path / "set", *images.split(), **texts)
    monkeypatch.chdir(tmp_path)
    data = open_data("set")
    assert [(s.split, *s.truth.boxes.tolist()) for s in data.scenes] == [("train", BOX), ("validation", BOX)]
    assert not data.skipped


def test_a_yaml_file_can_point_elsewhere_and_is_never_run(tmp_path):
    lay_out(tmp_path / "set", "images/train/a", "images/val/b")
    ran = tmp_path / "ran"
    lines = ["path: ../set", "train: images/train", "val: images/val", "names: [no]"]
    lines += [f"download: open('{ran}', 'w')", f"more: !!python/object/apply:os.mkdir ['{ran}']"]
    write_text(tmp_path / "config/cars.yaml", lines)
    data = open_data(tmp_path / "config/cars.yaml")
    assert (data.classes, [len(s.truth) for s in data.scenes], data.single_file) == (["no"], [1, 1], False)
    assert not data.skipped and not ran.exists()


@pytest.fixture
def project(tmp_path):
    """Two data sets side by side, whose files have the same names. The second car image is background."""
    for name in ("cars", "boats"):
        lay_out(tmp_path / "datasets" / name, "images/train/a", "images/train/b", "images/val/a")
    (tmp_path / "datasets/cars/labels/train/b.txt").unlink()
    (tmp_path / "elsewhere/deep").mkdir(parents=True)
    return tmp_path


@pytest.mark.parametrize("working_folder", [".", "elsewhere/deep"])
@pytest.mark.parametrize(
    ("file", "start", "prefix"),
    [
        ("cfg/cars.yaml", "datasets/cars", ""),
        ("cars.yaml", "cars", ""),
        ("cfg/cars.yaml", "../datasets/cars", ""),
        ("cfg/cars.yaml", "", "../datasets/cars/"),
        ("cars.yaml", "", "datasets/cars/"),
        ("datasets/cars/data.yaml", ".", ""),
        ("datasets/cars/data.yaml", "../moved/away", ""),
    ],
)
def test_a_yaml_file_means_one_data_set(project, monkeypatch, working_folder, file, start, prefix):
    lines = [f"path: {start}", f"train: {prefix}images/train", f"val: {prefix}images/val", "names: [car]"]
    write_text(project / file, lines)
    monkeypatch.chdir(project / working_folder)
    for given in (project / file, project):
        scenes = open_data(given).scenes
        assert [(s.split, len(s.truth)) for s in scenes] == [("train", 1), ("train", 0), ("validation", 1)]
        assert all("cars" in s.raster.image.path.resolve().parts and ".." not in s.name for s in scenes)


def test_path_can_start_from_the_datasets_folder_of_ultralytics(tmp_path):
    lay_out(tmp_path / "disk/cars", "images/train/a")
    settings = {"datasets_dir": str(tmp_path / "disk")}
    write_text(tmp_path / ".settings/Ultralytics/settings.json", [json.dumps(settings)])
    write_text(tmp_path / "cfg/cars.yaml", ["path: cars", "train: images/train", "names: [car]"])
    assert [s.name for s in open_data(tmp_path / "cfg/cars.yaml").scenes] == ["images/train/a.png"]


@pytest.mark.parametrize(("start", "missing"), [("cars", "test"), ("trucks", "train")])
def test_a_missing_split_is_an_error(project, start, missing):
    lay_out(project, "images/test/a")  # Not the test split of either.
    write_text(
        project / "cfg/a.yaml", [f"path: {start}", "train: images/train", "test: images/test", "nc: 1"]
    )
    with pytest.raises(LookdownError, match=f"a.yaml: the `{missing}` split, images/{missing}, is not in"):
        open_data(project / "cfg/a.yaml")


def test_a_yaml_file_can_describe_dota_labels(tmp_path):
    write_dota(tmp_path, [scene("a", [BOX], split="train"), scene("b", [BOX], split="test")], ["car"])
    write_text(tmp_path / "data.yaml", ["train: ../train/images", "val: ../test/images", "names: [car]"])
    for given in (tmp_path, tmp_path / "data.yaml"):
        data = open_data(given)
        assert (data.format, data.single_file, data.skipped) == ("dota", False, [])
        assert {(s.split, len(s.truth)) for s in data.scenes} == {("train", 1), ("validation", 1)}


def test_labels_do_not_go_to_the_namesakes_of_another_flight(tmp_path):
    lay_out(tmp_path, "flight1/a", "flight1/b", "flight2/a")
    (tmp_path / "flight1/a.txt").unlink()
    (tmp_path / "flight2/a.png").unlink()
    data = open_data(tmp_path)
    assert [len(s.truth) for s in data.scenes] == [0, 1]
    assert [note.reason for note in data.skipped] == ["label file has no image"]


@pytest.mark.parametrize(
    "texts",
    [{"obj_names": "car|van"}, {"classes_txt": "car|van"}, {"data_yaml": "names:|  1: van|  0: car"}],
)
def test_names(tmp_path, texts):
    assert open_data(lay_out(tmp_path, "test", **texts)).classes == ["car", "van"]


def test_background_orphans_and_unlabelled_splits(tmp_path):
    lay_out(tmp_path, "images/train/a", "images/train/b", "images/train/c", "images/test/c")
    for gone in ("labels/train/b.txt", "images/train/c.png", "labels/test/c.txt"):
        (tmp_path / gone).unlink()
    data = open_data(tmp_path)
    assert [len(s.truth) for s in data.scenes] == [1, 0]
    assert [note.reason for note in data.skipped] == [
        "image's split or folder has no labels",
        "label file has no image",
    ]


def test_a_label_file_is_not_taken_for_a_licence(tmp_path):
    lay_out(tmp_path, "a", "license_plate_1", LICENSE_txt="Some terms")
    data = open_data(tmp_path)
    assert [len(s.truth) for s in data.scenes] == [1, 1] and not data.skipped


def test_polygons_and_keypoints(tmp_path):
    lay_out(tmp_path, "a", a_txt=f"0 0.375 0.5 0.5 0.375 0.625 0.5 0.5 0.625|{ROW}")
    assert open_data(tmp_path).scenes[0].truth.boxes.tolist() == [BOX, BOX]
    lay_out(tmp_path, a_txt=f"{ROW} 0.1 0.1 0.9 0.9", data_yaml="names: [car]|kpt_shape: [2, 2]")
    assert open_data(tmp_path / "a.txt").scenes[0].truth.boxes.tolist() == [BOX]


@pytest.mark.parametrize(
    "row",
    ["0 0.5 0.5 0.2", f"{ROW} 0.9", "0 0,5 0,5 0,2 0,2", "0 48 32 20 20", "1 0.5 0.5 0.2 0.2", "0 nan 0 0 0"],
)
def test_a_doubtful_row_is_named(tmp_path, row):
    lay_out(tmp_path, "a", "b", b_txt=f"{ROW}||{row}|{ROW}", classes_txt="car")
    with pytest.raises(LookdownError, match=r"b.txt, line 3: expected"):
        open_data(tmp_path)


def test_a_label_that_fits_two_images_is_refused(tmp_path):
    write_image(lay_out(tmp_path, "a") / "a.jpg", scene("a"))
    with pytest.raises(LookdownError, match="could label"):
        open_data(tmp_path)
