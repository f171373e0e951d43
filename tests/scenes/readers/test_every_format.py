"""What must hold for all readers."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown.errors import LookdownError
from lookdown.scenes.opening import open_data
from tests.miniatures import WRITERS, scene, write_text

CLASSES = ["car", "van"]
SCENES = [
    scene("a", [[10, 10, 30, 30], [50, 20, 70, 40]], [0, 1], split="train"),
    scene("b é", [[4, 40, 24, 60]], [1], split="validation"),
]
TEXT_FORMATS = [name for name in WRITERS if name != "cowc"]
HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "tabs": lambda text: re.sub(r"(?<=\d) (?=\d)", "\t", text),
    "tabs for commas": lambda text: re.sub(r"(?m)^[\d,]+$", lambda row: row[0].replace(",", "\t"), text),
    "ids with a point": lambda text: re.sub(r'(_id": \d+)', r"\1.0", text),
    "no last newline": str.rstrip,
}


def boxes(data):
    return sorted((s.split or "", sorted(s.truth.boxes.round(2).tolist())) for s in data.scenes)


def label_files(folder):
    return sorted(p for p in folder.rglob("*") if p.suffix in (".txt", ".json", ".geojson", ".xml", ".yaml"))


@pytest.mark.parametrize("format", WRITERS)
def test_one_data_set_gives_the_same_boxes_in_every_format(tmp_path, format):
    data = open_data(WRITERS[format](tmp_path / "données [1]", SCENES, CLASSES))
    assert data.format == format and not data.clipped
    assert boxes(data) == [(s.split, s.truth.boxes.tolist()) for s in SCENES]
    assert {note.reason for note in data.skipped} <= {"check image has boxes drawn in"}
    first = next(s for s in data.scenes if s.split == "train")
    assert abs(first.read() - SCENES[0].read()).mean() < 0.01
    assert len(set(first.truth.labels)) == (1 if format == "cowc" else 2)


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_files_as_people_save_them(tmp_path, format, habit):
    clean = open_data(WRITERS[format](tmp_path, SCENES, CLASSES))
    for path in label_files(tmp_path):
        path.write_bytes(HABITS[habit](path.read_text(encoding="utf-8")).encode())
    saved = open_data(tmp_path)
    assert (boxes(saved), saved.classes) == (boxes(clean), clean.classes)


@pytest.mark.parametrize("format", WRITERS)
def test_upper_case_extensions_and_relative_paths(tmp_path, format, monkeypatch):
    clean = open_data(WRITERS[format](tmp_path, SCENES, CLASSES))
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        path.rename(path.with_suffix(path.suffix.upper()))
    monkeypatch.chdir(tmp_path)
    assert boxes(open_data(".")) == boxes(clean)


@pytest.mark.parametrize(
    "format", ["coco", "voc", "cvat", "label-studio", "xview", "cowc", "visdrone", "dota"]
)
def test_a_missing_image_is_an_error(tmp_path, format):
    WRITERS[format](tmp_path, SCENES, CLASSES)
    next(p for p in tmp_path.rglob("a.*") if p.suffix in (".png", ".jpg", ".tif")).unlink()
    with pytest.raises(LookdownError, match="Restore the image"):
        open_data(tmp_path)


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_a_repeated_box_counts_once(tmp_path, format):
    box = [10, 10, 30, 30]
    scenes = [scene("a", [box, box, box], [0, 1, 0]), scene("b", [box])]
    data = open_data(WRITERS[format](tmp_path, scenes, CLASSES))
    assert [len(each.truth) for each in data.scenes] == [2, 1]
    assert [note.reason for note in data.skipped].count("box is a duplicate") == 1


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "cvat", "label-studio", "dota"])
def test_names_that_differ_in_case_or_spacing_are_one_class(tmp_path, format):
    names = ["Small Car", "small car", "small-car", "SMALL_CAR", "type 1-1", "type 11"]
    labels = [0, 1, 1, 2, 3, 4, 5]
    boxes = [[10 * n, 0, 10 * n + 8, 8] for n in range(len(labels))]
    data = open_data(WRITERS[format](tmp_path, [scene("a", boxes, labels)], names))
    assert [data.classes[n] for n in data.scenes[0].truth.labels] == ["small car"] * 5 + names[4:]
    assert len(data.classes) == 3 and "one class, 'small car'" in data.notes[0]


@pytest.mark.parametrize("format", WRITERS)
def test_whatever_is_not_read_is_listed(tmp_path, format):
    WRITERS[format](tmp_path, SCENES, CLASSES)
    for name in ("raw/0001.DNG", "more.csv", "README.md", "train.py", "Thumbs.db"):
        write_text(tmp_path / name, ["x"])
    listed = {note.where for note in open_data(tmp_path).skipped if ".check." not in note.where}
    assert listed == {str(tmp_path / "raw/0001.DNG"), str(tmp_path / "more.csv")}


@pytest.mark.parametrize("format", TEXT_FORMATS)
@given(st.lists(st.tuples(*[st.integers(-20, 110)] * 2, *[st.integers(0, 40)] * 2), min_size=1, max_size=6))
def test_every_box_is_kept_clipped_or_reported(tmp_path_factory, format, rows):
    written = np.array([(x, y, x + w, y + h) for x, y, w, h in [(5, 5, 9, 9), *rows]]) + 0.0
    written[:, [1, 3]] //= 2
    written[np.isin(written, [0, 96, 64])] += 1  # On the very edge, a share's rounding decides.
    data = open_data(WRITERS[format](tmp_path_factory.mktemp("boxes"), [scene("a", written)], CLASSES))
    inside = written.clip(0, [96, 64] * 2)
    is_first = np.isin(np.arange(len(written)), np.unique(written, axis=0, return_index=True)[1])
    kept = is_first & (inside[:, 2:] > inside[:, :2]).all(axis=1)
    np.testing.assert_allclose(data.scenes[0].truth.boxes, inside[kept], atol=1e-3)
    assert sum(note.reason.startswith("box") for note in data.skipped) == (~kept).sum()
    assert len(data.clipped) == (kept & (inside != written).any(axis=1)).sum()


@pytest.mark.parametrize("format", TEXT_FORMATS)
@given(st.data())
def test_damaged_labels_give_sound_boxes_or_a_message(tmp_path_factory, format, draw):
    folder = WRITERS[format](tmp_path_factory.mktemp("damage"), SCENES[:1], CLASSES)
    path = draw.draw(st.sampled_from(label_files(folder)))
    pieces = re.split(r"([\w.]+)", path.read_text(encoding="utf-8"))
    junk = st.sampled_from(["", "nan", "-1", "1e999", "null", "[]", "{}", '"', "x", "\n", "0.5", ",", "\0"])
    pieces[draw.draw(st.integers(0, len(pieces) - 1))] = draw.draw(junk)
    path.write_text("".join(pieces), encoding="utf-8")
    with suppress(LookdownError):
        data = open_data(folder)
        for found in data.scenes:
            assert (found.truth.sizes > 0).all() and (found.truth.boxes <= [96, 64] * 2).all()
            assert set(found.truth.labels) <= set(range(len(data.classes)))
