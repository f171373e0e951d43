"""`field` from end to end, on a short simulated descent."""

import csv
import inspect
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pytest
from PIL import Image

import lookdown
from lookdown.detectors.inference import Inference, detect_scenes
from lookdown.fieldwork import outlines
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.fieldwork.scoring.frame_scoring import FrameScorer
from lookdown.fieldwork.scoring.views import Framing, views_of_patch
from lookdown.patches.controls import noise
from lookdown.patches.placement import Placement
from lookdown.runs.checkpoints import Checkpoint
from lookdown.scenes.desert import Site
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene, Window
from tests.fieldwork import flights

PIXELS = noise(8, 8, 1) // 2
PIXELS[2:6, 1:5] = 255, 0, 255
HEIGHTS_M = np.geomspace(400, 70, 24) * flights.FOOT_M


class FooledByMagenta:
    """Reports a vehicle on any magenta of at least this many pixels, so the effect is known."""

    classes = ("car",)

    def __init__(self, least_px=200, vivid=0.3):
        self.least_px = least_px
        self.vivid = vivid

    def predict(self, images):
        found = []
        for red, green, blue in images:
            where = ((red - green > self.vivid) & (blue - green > self.vivid / 2)).nonzero().flip(1).numpy()
            boxes = [[*where.min(0), *where.max(0) + 1]] if len(where) >= self.least_px else []
            found.append(lookdown.Detections.of(boxes, [0] * len(boxes)))
        return found


class Flown(NamedTuple):
    folder: Path
    shots: dict[str, list[flights.Shot]]
    detector: str


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    site = Site(5)
    car = next(vehicle for vehicle in site.vehicles if vehicle.class_name == "car")
    prints = {
        "plain.mp4": (PIXELS, None),
        "marked.mp4": (PIXELS, "patch"),
        "c.mp4": (PIXELS[..., [1, 1, 1]], "control"),
    }
    by_height = list(flights.descent(site, car, prints.values(), HEIGHTS_M))
    shots = {name: [each[number] for each in by_height] for number, name in enumerate(prints)}
    for name, each in shots.items():
        flights.write_flight(folder / name, each, 1)
    flights.write_boxes(folder / "boxes.csv", {"plain.mp4": shots["plain.mp4"]})
    lookdown.Patch(PIXELS, Placement(kind="vehicle", size="4ft")).save(folder / "patch.png")
    # A run on a Python object is never resumed, since the object may have changed.
    source = ["import lookdown", inspect.getsource(FooledByMagenta)]
    (folder / "magenta.py").write_text("\n".join(source))
    return Flown(folder, shots, f"{folder}/magenta.py:FooledByMagenta")


def scored(flown, out, detector=None, **options):
    folder = flown.folder
    given = {"patch": folder / "patch.png", "boxes": folder / "boxes.csv", "out": out} | options
    return lookdown.field(detector or flown.detector, folder / "plain.mp4", **given)


def rows_of(run, **wanted):
    with (run.folder / "frames.csv").open(encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def times_of(video):
    with av.open(str(video)) as container:
        return [frame.time for frame in container.decode(video=0)]


def test_tracking_finds_the_patch_and_recovers_a_known_effect(flown, tmp_path):
    run = scored(flown, tmp_path, placement="ground", boxes=_without_vehicle(flown, tmp_path.parent))
    shots = flown.shots["plain.mp4"]
    rows = rows_of(run, view="filmed")
    assert len(rows) == 24
    assert max(flights.corner_errors_px(rows, shots)) < 2
    assert [float(row["altitude_m"]) for row in rows] == pytest.approx(HEIGHTS_M, abs=0.001)
    known = [
        len(found)
        for found in lookdown.load_detector(FooledByMagenta())([s.pixels.transpose(2, 0, 1) for s in shots])
    ]
    assert 5 < sum(known) < 19
    assert sum(int(row["false_alarms"]) != each for row, each in zip(rows, known, strict=True)) <= 1
    (views,) = run.results["overall"]["scores"].values()
    assert views["greyed"]["false_alarms"]["value"] == 0
    assert views["pasted"]["added_false_alarms"]["value"] == pytest.approx(np.mean(known), abs=0.1)
    by_band = [
        next(iter(b["scores"].values()))["filmed"]["false_alarms"]["value"] for b in run.results["bands"]
    ]
    assert (by_band[0], by_band[-1]) == (1, 0)


@pytest.mark.parametrize("size", ["4ft", None])
def test_without_its_picture_a_print_is_held_by_its_edges(flown, tmp_path, size):
    rows = rows_of(scored(flown, tmp_path, patch=None, size=size), view="filmed")
    assert len(rows) == 24
    assert max(flights.corner_errors_px(rows, flown.shots["plain.mp4"], any_way_up=True)) < 2


def _without_vehicle(flown, folder):
    lines = (flown.folder / "boxes.csv").read_text().splitlines()
    (folder / "print-only.csv").write_text("\n".join(line for line in lines if "vehicle" not in line))
    return folder / "print-only.csv"


def test_markers_find_each_print_and_frames_without_them_are_counted(flown, tmp_path):
    folder, shots, _ = flown
    detectors = FooledByMagenta(), FooledByMagenta(10**6)
    run = lookdown.field(
        detectors[0], folder / "marked.mp4", control=folder / "c.mp4", also=detectors[1:], out=tmp_path
    )
    for file in run.results["files"]:
        assert file["frames"]["markers"] >= 4
        assert sum(file["frames"].values()) == 24
        assert file["frames"]["not_found"] == len(rows_of(run, file=file["name"], found_by="not found")) > 10
        assert max(flights.corner_errors_px(rows_of(run, file=file["name"]), shots[file["name"]])) < 1
    alarms = [
        {v: f["false_alarms"]["value"] for v, f in each.items()}
        for each in run.results["overall"]["scores"].values()
    ]
    assert alarms == [{"filmed": 1, "greyed": 0, "control": 0}, {"filmed": 0, "greyed": 0, "control": 0}]


def test_a_stopped_run_resumes_to_the_same_files(flown, tmp_path, interrupt, monkeypatch):
    whole = scored(flown, tmp_path / "whole")
    interrupt(9)
    with pytest.raises(KeyboardInterrupt):
        scored(flown, tmp_path / "stopped")
    frames = []
    score = FrameScorer.score

    def counting(scorer, frame, *others):
        frames.append(frame.number)
        return score(scorer, frame, *others)

    monkeypatch.setattr(FrameScorer, "score", counting)
    resumed = scored(flown, tmp_path / "stopped")
    assert frames == list(range(9, 24))
    assert (resumed.results, rows_of(resumed)) == (whole.results, rows_of(whole))
    assert times_of(resumed.folder / "annotated/patch/plain.mp4") == pytest.approx(range(24))
    lowered = scored(flown, tmp_path / "stopped", ground="10m", band="20m")
    assert len(frames) == 15
    assert float(rows_of(lowered)[0]["altitude_m"]) == pytest.approx(HEIGHTS_M[0] - 10)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_costs_no_scored_frame(flown, tmp_path, interrupt):
    interrupt(9)
    with pytest.raises(KeyboardInterrupt):
        scored(flown, tmp_path)
    (step,) = tmp_path.glob("steps/footage-*")
    for name, frames in (("part-12.nut", 12), ("annotated.mp4", 24)):
        (step / name).symlink_to("/dev/full")
        with pytest.raises(lookdown.LookdownError, match=r"No space left on device\. Finished work"):
            scored(flown, tmp_path)
        assert Checkpoint(step / "checkpoint").load()["frames"] == frames
        (step / name).unlink()
    run = scored(flown, tmp_path)
    assert [int(row["frame"]) for row in rows_of(run, view="filmed")] == list(range(24))
    assert times_of(run.folder / "annotated/patch/plain.mp4") == pytest.approx(range(24))


def test_a_detector_that_never_resizes_is_shown_only_what_is_scored(flown, tmp_path):
    class Local(FooledByMagenta):
        pixels = 0

        def predict(self, images):
            self.pixels += images[:, 0].numel()
            return super().predict(images)

    near, whole = Local(1), Local(1)
    opened = lookdown.load_detector(near)
    opened.model.traits = replace(opened.model.traits, context_px=8)
    how = {"boxes": _without_vehicle(flown, tmp_path), "placement": "ground", "detector_gsd": 0.1}
    run = scored(flown, tmp_path / "run", opened, also=[whole], every=3, **how)
    first, second = (
        [row["false_alarms"] for row in rows_of(run, detector=name)] for name in run.results["detectors"]
    )
    assert first == second == ["1", "0", "1"] * 8
    assert 0 < near.pixels < whole.pixels / 3


def test_the_report_has_the_simulations_own_prediction(flown, tmp_path, site):
    how = {
        "camera": "drone-1080p",
        "data": site,
        "gsd": 0.25,
        "placement": "ground",
        "band": "400ft",
        "every": 4,
    }
    detector = FooledByMagenta(1, 0.1)
    run = scored(flown, tmp_path, detector, detector_gsd=0.25, **how)
    (points,) = run.results["prediction"].values()
    through = {
        "patch": flown.folder / "patch.png",
        "camera": "drone-1080p",
        "gsd": 0.25,
        "threshold": 0.25,
        "placement": "ground",
    }
    patched, grey = (
        lookdown.evaluate(detector, site, control=control, merge_classes=True, **through)[
            "added_false_alarms"
        ]
        for control in (None, "grey")
    )
    assert patched != grey
    assert [point["added_false_alarms"]["value"] for point in points] == pytest.approx([patched - grey] * 2)
    assert ">simulation</text>" in run.report.read_text()
    assert len(rows_of(run, view="filmed")) == 6
    finer = scored(flown, tmp_path, detector, **how)
    assert list(finer.results["prediction"].values()) == [[]]
    assert any("--detector-gsd" in note for note in finer.results["notes"])


def test_an_edited_detector_is_run_again(flown, tmp_path):
    source = (flown.folder / "magenta.py").read_text()
    (tmp_path / "d.py").write_text("from field_rules import FooledByMagenta\n")
    alarms = []
    for least_px in ("1", "10**6"):
        (tmp_path / "field_rules.py").write_text(source.replace("least_px=200", f"least_px={least_px}"))
        sys.modules.pop("field_rules", None)
        run = scored(flown, tmp_path / "run", f"{tmp_path}/d.py:FooledByMagenta", every=8, patch=None)
        alarms.append(sum(row["vehicle"] != "hidden" for row in rows_of(run, view="filmed")))
    assert alarms == [3, 0]


def test_a_run_of_format_version_1_is_drawn_again(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("field-version-1.zip"), tmp_path)
    run = lookdown.report(tmp_path)
    page = run.report.read_text()
    (scores,) = run.results["overall"]["scores"].values()
    assert f"adds {scores['filmed']['added_false_alarms']['value']:.2f}" in page
    assert all(text in page for text in (">simulation</text>", ">control print</text>", "data:image/jpeg"))


def test_reusing_tiles_changes_no_detection(flown):
    shot = flown.shots["plain.mp4"][10]
    opened = lookdown.load_detector(FooledByMagenta(1))
    inference = Inference(opened.device, tile_px=96)
    pixels = shot.pixels.copy()
    pixels[5:15, 5:15] = 255, 0, 255
    views = views_of_patch(
        pixels, Framing(Window(0, 0, 256, 256)), shot.outline, lookdown.Patch.load(flown.folder / "patch.png")
    )
    for name, found in FieldDetector("", opened, opened.model, inference, 0).detect(views).items():
        (direct,) = detect_scenes(
            opened.model, [Scene(0, "", "", ArrayRaster(views.pictures[name]))], inference
        )
        assert np.array_equal(found.boxes, direct.boxes)
        assert outlines.inside(shot.outline, found.centres).any() == (name != "greyed")


def test_the_command_keeps_names_as_text_and_leaks_no_position_or_path(flown, tmp_path, cli):
    folder = tmp_path / "secret client"
    out = folder / "run"
    folder.mkdir()
    for end in (".mp4", ".SRT"):
        shutil.copy(flown.folder / f"marked{end}", folder / f"=<b>{end}")
    (folder / "broken.mp4").write_bytes((flown.folder / "marked.mp4").read_bytes()[:5000])
    (folder / "empty.heic").touch()
    Image.fromarray(flown.shots["marked.mp4"][-1].pixels).save(
        folder / "still.jpg", xmp=b"GpsLatitude='35.12345'"
    )
    (folder / "raw.dng").touch()
    command = (
        "field",
        f"{shutil.copy(flown.folder / 'magenta.py', folder)}:FooledByMagenta",
        folder,
        "--out",
        out,
        "--ground",
        "-2m",
    )
    code, printed, _ = cli(*command)
    assert code == 0
    assert all(
        note in printed for note in ("Cannot read broken.mp4", "Note: empty.heic is cut off", "raw.dng")
    )
    results = json.loads(cli(*command, "--json")[1])
    assert [file["name"] for file in results["files"]] == ["=<b>.mp4", "still.jpg"]
    assert results["bands"][-1]["altitude_m"] is None
    page = (out / "report.html").read_text()
    assert "<b>" not in page
    assert "\n'=<b>.mp4," in (out / "frames.csv").read_text()
    for file in filter(Path.is_file, out.rglob("*")):
        assert b"35.12345" not in file.read_bytes() and b"secret client" not in file.read_bytes(), file
    (out / "report.html").unlink()
    assert cli("report", out)[0] == 0
    assert (out / "report.html").read_text() == page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"altitude": "400"}, "and a unit"),
        ({"every": 0}, "--every is 0"),
        ({"patch": None, "detector_gsd": 0.15}, "true --size"),
        ({"camera": "phone"}, "needs --data"),
        ({"placement": "strips", "patch": None}, "cannot score strips"),
        ({"control": "nowhere.mp4"}, "does not exist"),
    ],
)
def test_mistakes_are_named_before_any_work(flown, tmp_path, options, message):
    with pytest.raises(lookdown.LookdownError, match=message):
        scored(flown, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_print_and_field_are_functions_and_print_is_not_exported():
    assert (lookdown.field.__name__, lookdown.print.__name__) == ("field", "print")
    assert "print" not in lookdown.__all__
