"""MOT's format and VisDrone's video tasks as DATA."""

import pytest

import lookdown
from lookdown import LookdownError
from tests.passes.traffic import cars_in, truth_rows, write_frames, write_mot


def write_visdrone(folder, clip="uav0000086_00000_v", count=4, more=()):
    write_frames(folder / "sequences" / clip, count, "{:07d}.png")
    (folder / "annotations").mkdir(exist_ok=True)
    # The real files list one target's rows after another's.
    rows = sorted(truth_rows(count, ",1,4,0,0"), key=lambda row: row.split(",")[1], reverse=True)
    (folder / "annotations" / f"{clip}.txt").write_text("\r\n".join([*rows, *more]))
    return folder


def assert_is_the_road(data, count, frames_a_second):
    assert [scene.truth.boxes.tolist() for scene in data.scenes] == [cars_in(n) for n in range(count)]
    assert all(scene.truth.track_ids.tolist() == [7, 3] for scene in data.scenes)
    assert [scene.frame[1:] for scene in data.scenes] == [(n + 1, frames_a_second) for n in range(count)]
    assert len({scene.source for scene in data.scenes}) == 1


@pytest.mark.parametrize("given", ["", "gt/gt.txt"])
@pytest.mark.parametrize(
    ("name", "tail", "labels", "classes"),
    [
        ("road", ",1,2,1.0", "bus\r\ncar\r\n", ["car"]),
        ("MOT17-02", ",1,3,0.8", None, ["car"]),
        ("road", ",1,1,1", None, ["1"]),
        ("road", ",1,-1,-1,-1", None, ["object"]),
        ("road", "", None, ["object"]),
    ],
)
def test_mot(tmp_path, given, name, tail, labels, classes):
    data = lookdown.load_data(write_mot(tmp_path / name, 4, tail, labels) / given)
    assert (data.format, data.classes, data.skipped) == ("mot", classes, [])
    assert data.scenes[0].source == name
    assert_is_the_road(data, 4, 10)


def test_mot_s_splits_and_uncounted_rows(tmp_path):
    write_mot(tmp_path / "train/a", 2)
    clip = write_mot(tmp_path / "test/a", 2, rate=None, seed=1)
    with (clip / "gt/gt.txt").open("a") as file:
        file.write("1,9,60,40,20,10,0,1,1\n5,7,1,1,9,9,1,1,1\n")
    data = lookdown.load_data(tmp_path)
    assert {scene.source: scene.split for scene in data.scenes} == {"test/a": "test", "train/a": "train"}
    assert len({scene.id for scene in data.scenes}) == 4
    assert data.scenes[0].ignored.boxes.tolist() == [[60, 40, 80, 50]]
    assert [each.reason for each in data.skipped] == ["frame has no image"]
    assert "30 frames a second" in data.notes[0]


@pytest.mark.parametrize(("name", "first"), [("frame_{:06d}.PNG", 0), ("{}.png", 0), ("img{}.png", 1)])
def test_frames_under_other_names_count_in_order(tmp_path, name, first):
    write_frames(tmp_path / "img1", 11, name, first)
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt/gt.txt").write_text("\n".join(truth_rows(11, ",1,1,1")))
    assert_is_the_road(lookdown.load_data(tmp_path), 11, 30)


def test_visdrone(tmp_path):
    folder = write_visdrone(tmp_path / "VisDrone2019-MOT-val", more=["2,0,60,40,20,10,0,0,0,0"])
    data = lookdown.load_data(folder, classes=["car"])
    assert data.format == "visdrone-video"
    assert_is_the_road(data, 4, 30)
    assert [len(scene.ignored) for scene in data.scenes] == [0, 1, 0, 0]
    assert data.scenes[0].split == "validation"


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("gt/gt.txt", "1,1,5,5,9,9,1,1,1\n1,1,50,5,9,9,1,1,1", "line 2: expected an id that no other"),
        ("gt/gt.txt", "0,1,5,5,9,9,1,1,1", "line 1: expected a frame, counted from 1"),
        ("gt/gt.txt", "1,1,5,5,9,9,1,2,1", "expected a class from 1 to 1"),
        ("gt/gt.txt", "1,1,5,5", "line 1: expected frame,id,left"),
        ("gt/gt.txt", "70,1,5,5,9,9,1,1,1", "labels frames 70 to 70"),
        ("seqinfo.ini", "[Sequence]\nframeRate=0", r"seqinfo\.ini: frameRate is 0"),
        ("seqinfo.ini", "[Sequence]\nimDir=absent", "ffmpeg -i VIDEO"),
    ],
)
def test_mistakes_are_named(tmp_path, file, text, said):
    (write_mot(tmp_path, 2) / file).write_text(text)
    with pytest.raises(LookdownError, match=said):
        lookdown.load_data(tmp_path)


def test_visdrone_s_single_object_task_is_refused(tmp_path):
    (write_visdrone(tmp_path, "a") / "annotations/a.txt").write_text("10,14,40,20\n")
    with pytest.raises(LookdownError, match="follows a single object"):
        lookdown.load_data(tmp_path)
