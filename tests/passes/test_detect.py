"""`detect` on pictures in memory and on video, with and without a tracker."""

import json
import weakref

import av
import motmetrics
import numpy as np
import pytest
import torch
from PIL import Image

import lookdown
from lookdown import Detections, LookdownError
from lookdown.api.detecting import each_detection
from lookdown.fieldwork.footage.display import Display
from tests.passes.traffic import RED, RedFinder, cars_in, picture, write_frames, write_mot, write_video

DETECTOR = "tests/passes/traffic.py:RedFinder"
FIRST_CAR = [10, 14, 40, 20]


@pytest.fixture
def road(tmp_path):
    return write_video(tmp_path / "road.mp4", [picture(cars_in(frame)) for frame in range(12)])


class Fixed:
    """Gives the same boxes for every picture."""

    def __init__(self, found, classes=("car",)):
        self.found = found
        self.classes = classes

    def predict(self, images):
        return [self.found] * len(images)


def test_pictures_in_memory_read_as_their_file_does(tmp_path):
    pixels = picture(cars_in(0)[:1])
    Image.fromarray(pixels).save(tmp_path / "a.png")
    tensor = torch.from_numpy(pixels).permute(2, 0, 1) / 255
    rows = lookdown.detect(RedFinder(), pixels, tmp_path / "a.png", [Image.fromarray(pixels), tensor])
    assert [row["image"] for row in rows] == ["image 0", str(tmp_path / "a.png"), "image 2", "image 3"]
    assert all(row == {"image": row["image"], "bbox": FIRST_CAR, "score": 1, "class": "car"} for row in rows)


def test_bands_and_the_white_level_reach_the_pixels(tmp_path):
    pixels = picture(cars_in(0)[:1])
    Image.fromarray(pixels[..., ::-1]).save(tmp_path / "bgr.tif")
    assert lookdown.detect(RedFinder(), tmp_path / "bgr.tif") == []
    assert lookdown.detect(RedFinder(), tmp_path / "bgr.tif", bands=[3, 2, 1])[0]["bbox"] == FIRST_CAR
    deep = pixels.astype(np.uint16) * 8
    assert len(lookdown.detect(RedFinder(), deep, white_level=2047)) == 1
    assert lookdown.detect(RedFinder(), deep, white_level=65535) == []


def test_an_oriented_detector_s_rows():
    turned = Fixed(Detections.of_oriented([50, 40, 40, 20, np.pi / 2], [0], [0.9]))
    (row,) = lookdown.detect(turned, picture([]))
    assert row["bbox"] == pytest.approx([40, 20, 20, 40], abs=1e-4)
    assert row["oriented_box"] == pytest.approx([50, 40, 40, 20, 90])
    assert np.round(row["corners"]).tolist() == [[60, 20], [60, 60], [40, 60], [40, 20]]


def test_what_is_left_out_is_said(capsys):
    boxes = [[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]]
    detector = Fixed(Detections.of(boxes, [0, 1, 2]), ("person", "car", "van"))

    def classes(**options):
        with lookdown.show_progress():
            rows = lookdown.detect(detector, picture([]), **options)
        return [row["class"] for row in rows], capsys.readouterr().err

    assert classes() == (["person", "car", "van"], "")
    found, said = classes(merge_classes=True)
    assert found == ["vehicle", "vehicle"]
    assert "Left out of the detector's classes: person." in said
    assert classes(classes=["van"])[0] == ["van"]


def test_a_video_s_rows_have_frames_and_times(road):
    rows = lookdown.detect(RedFinder(), road.parent)
    assert [(row["frame"], row["time_s"]) for row in rows[::2]] == [(n + 1, n / 10) for n in range(12)]
    assert rows[0]["bbox"] == pytest.approx(FIRST_CAR, abs=1)
    assert "track_id" not in rows[0]
    assert list(road.parent.iterdir()) == [road]


def test_tracks_are_written_in_three_forms(cli, road, tmp_path):
    code, out, _ = cli("detect", DETECTOR, road, "--track", "--out", tmp_path / "out", "--json")
    rows = json.loads(out)
    assert code == 0
    assert [row["track_id"] for row in rows] == [None, None] + [1, 2] * 11
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [
        "road.json",
        "road.tracks.mp4",
        "road.txt",
    ]
    assert json.loads((tmp_path / "out/road.json").read_text()) == [
        row | {"image": "road.mp4"} for row in rows
    ]

    table = motmetrics.io.loadtxt(tmp_path / "out/road.txt", fmt="mot15-2D")
    assert table.index.tolist() == [(row["frame"], row["track_id"]) for row in rows[2:]]
    assert table[["Width", "Height"]].to_numpy().tolist() == [row["bbox"][2:] for row in rows[2:]]

    with av.open(str(tmp_path / "out/road.tracks.mp4")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 10)
    # The copy is three times the size. Each car's outline has a colour of its own, and its paint is kept.
    last = frames[-1].to_ndarray(format="rgb24").astype(int)
    outlines = [last[3 * bottom, 3 * left + 60] for left, _, _, bottom in cars_in(11)]
    assert abs(outlines[0] - outlines[1]).max() > 40
    assert abs(last[72, 150] - RED).max() < 12


def test_a_track_keeps_a_faint_box(tmp_path):
    pictures = [picture(cars_in(frame)[:1]) for frame in range(6)]
    pictures[4][17:31, 21:55] = 123
    options = {"threshold": 0.7, "out": tmp_path, "overwrite": True}
    rows = lookdown.detect(RedFinder(), pictures, track=True, **options)
    assert [row["track_id"] for row in rows] == [None, 1, 1, 1, 1, 1]
    assert rows[4]["score"] < 0.7
    assert [row["frame"] for row in lookdown.detect(RedFinder(), pictures, tracker="sort", **options)] == [
        1,
        2,
        3,
        4,
        6,
    ]


def test_a_folder_of_frames_is_tracked_in_time_order(tmp_path):
    write_frames(tmp_path / "road", 12, "frame{}.png")
    rows = lookdown.detect(RedFinder(), tmp_path / "road", track=True, frame_rate=4, out=tmp_path)
    assert [row["bbox"][0] for row in rows[::2]] == list(range(10, 34, 2))
    assert rows[-1]["time_s"] == 2.75
    lookdown.detect(RedFinder(), write_mot(tmp_path / "clip", 3), track=True, out=tmp_path)
    assert (tmp_path / "clip.txt").exists()


def test_nothing_is_overwritten_or_read_back(cli, road, monkeypatch):
    detector = lookdown.load_detector(RedFinder())
    monkeypatch.chdir(road.parent)
    first = lookdown.detect(detector, ".", track=True)
    with pytest.raises(LookdownError, match=r"road\.json already exists"):
        lookdown.detect(detector, ".", track=True)
    assert lookdown.detect(detector, ".", track=True, overwrite=True) == first


def test_a_failure_leaves_no_files_and_prints_no_rows(cli, road, tmp_path, monkeypatch):
    def fail_late(self, frame, shown=Display.pixels):
        if frame.time > 0.85:
            raise LookdownError("Broken.")
        return shown(self, frame)

    monkeypatch.setattr(Display, "pixels", fail_late)
    code, out, _ = cli("detect", DETECTOR, road, "--track", "--out", tmp_path / "out", "--batch", 1, "--json")
    assert (code, out) == (2, "")
    assert list((tmp_path / "out").iterdir()) == []


def test_frames_are_not_held(road, tmp_path, monkeypatch):
    decoded = []

    def remember(self, frame, shown=Display.pixels):
        pixels = shown(self, frame).copy()
        decoded.append(weakref.ref(pixels))
        return pixels

    monkeypatch.setattr(Display, "pixels", remember)
    rows = each_detection(RedFinder(), [road], {"track": True, "out": tmp_path, "batch": 2})
    assert max(sum(each() is not None for each in decoded) for _ in rows) <= 6


def test_mistakes_are_named(road, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/road.mp4").write_bytes(road.read_bytes())
    (tmp_path / "cut.mp4").write_bytes(road.read_bytes()[:500])
    for files, options, said in [
        ([picture([])], {"track": True}, "image 0 is a single picture"),
        ([road], {"out": tmp_path}, "Add --track"),
        ([road, tmp_path / "other"], {"track": True, "out": tmp_path}, "have the same name"),
        ([tmp_path / "cut.mp4"], {}, "Cannot read cut.mp4"),
        ([tmp_path / "absent.mp4"], {}, "absent.mp4 does not exist"),
        ([], {}, "Give an image"),
    ]:
        with pytest.raises(LookdownError, match=said):
            lookdown.detect(RedFinder(), *files, **options)
