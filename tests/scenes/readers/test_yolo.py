import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.opening import open_data
from tests.miniatures import scene, write_image, write_text

ROW = "0 0.5 0.5 0.25 0.25"
BOX = [36, 24, 60, 40]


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
    lines = ["path: ../set", "train: images/train", "val: images/val", "test: images/test", "names: [no]"]
    lines += [f"download: open('{ran}', 'w')", f"more: !!python/object/apply:os.mkdir ['{ran}']"]
    write_text(tmp_path / "config/cars.yaml", lines)
    data = open_data(tmp_path / "config/cars.yaml")
    assert (data.classes, [len(s.truth) for s in data.scenes], data.single_file) == (["no"], [1, 1], False)
    assert [note.reason for note in data.skipped] == ["split is not there"] and not ran.exists()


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
