"""Whole passes: simulated from stills, and taken from labelled video."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from lookdown import Detections, LookdownError, Patch
from lookdown.api.loading import set_up
from lookdown.evaluation.treatment import Treatment
from lookdown.passes.flight import frames_of
from lookdown.passes.planning import can_be_flown
from lookdown.passes.scoring import score_passes
from lookdown.passes.settings import PassSettings
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.runs.folder import RunFolder
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from tests.miniatures import write_coco
from tests.passes.traffic import RedFinder, cars_in, picture, write_mot

SHORT = PassSettings(seconds=2, frames_a_second=4)
CAMERA = Conditions(camera={"like": "drone-1080p", "jpeg_quality": 100}, shadow=0, cover=0)
"""Compressed lightly, so that a print can be located by its colours."""


def still(number=0, boxes=None):
    boxes = boxes or cars_in(number + 3)
    name = f"road{number}_0.png"
    truth = Detections.of(boxes, [0] * len(boxes))
    return Scene(number + 1, name, name, ArrayRaster(picture(boxes, seed=number)), truth, split="test")


def half_blue(size, kind="vehicle"):
    """Its green half shows which way it points."""
    pixels = np.full((8, 8, 3), (0, 0, 255), np.uint8)
    pixels[:, 4:] = (0, 255, 0)
    return Patch(pixels, Placement(kind=kind, size=size))


def setup_for(detector, folder):
    options = {"threshold": 0.9, "gsd": 0.1}
    return set_up(detector, folder, options, lambda data, _: {"test": Selection.of(data.scenes)})


def scored(detector, folder, treatment, settings=SHORT):
    return score_passes(setup_for(detector, folder), "test", treatment, settings)


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("stills"), [still(number) for number in range(6)], ["car"])


def centre_of(mask):
    return np.array(ndimage.center_of_mass(mask))[::-1] + 0.5


def print_on_the_first_car(frame):
    """Its offset from the car's centre, and the way that it points, in a frame that the detector saw."""
    red, green, blue = frame[:, :48]
    car = ndimage.binary_fill_holes(red - green > 0.2) | (abs(green - blue) > 0.15)
    halves = [
        centre_of(blue - np.maximum(red, green) > 0.15),
        centre_of(green - np.maximum(red, blue) > 0.15),
    ]
    pointing = halves[1] - halves[0]
    return [*(np.mean(halves, axis=0) - centre_of(car)), *(pointing / np.hypot(*pointing))]


def test_labels_follow_the_view_as_it_drifts_and_turns():
    frames = frames_of(still(), 10, 5, 1.0, np.random.default_rng(1))
    for frame in frames:
        red, green, _ = frame.read()
        paint = (red - green - 0.15).clip(min=0)
        assert centre_of(paint[:48]) == pytest.approx(frame.truth.centres[0], abs=0.3)
    first, last = (frame.truth.centres for frame in (frames[0], frames[-1]))
    assert 5 < np.hypot(*(last - first).mean(0)) < 10
    assert np.hypot(*((last[1] - last[0]) - (first[1] - first[0]))) > 1


def test_a_frame_is_as_sharp_as_its_still():
    def sharpness(scene):
        return np.square(np.diff(scene.read()[1])).sum()

    frames = frames_of(still(), 10, 5, 0.0, np.random.default_rng(0))
    smeared = frames_of(still(), 10, 5, 8.0, np.random.default_rng(0))
    assert np.mean([sharpness(frame) for frame in frames]) > 0.65 * sharpness(still())
    assert min(map(sharpness, smeared)) < 0.5 * min(map(sharpness, frames))


def test_a_target_that_leaves_the_view_is_ignored_there():
    corners = [[0, 0, 12, 12], [148, 84, 160, 96], [60, 30, 120, 60], [20, 60, 80, 90]]
    frames = frames_of(still(boxes=corners), 15, 5, 0.0, np.random.default_rng(0))
    assert all(len(frame.truth) + len(frame.ignored) == 4 for frame in frames)
    assert any(len(frame.ignored) for frame in frames)
    assert all(2 in frame.truth.track_ids for frame in frames)


@pytest.mark.parametrize("conditions", [CAMERA, None], ids=["printed", "pasted"])
def test_a_print_stays_fixed_to_its_target_while_the_frames_vary(stills, conditions):
    detector = RedFinder()
    scored(detector, stills, Treatment(half_blue("1.2m"), conditions=conditions))
    clean, patched = np.array(detector.seen[-96:]).reshape(2, 6, 8, 3, 96, 160)
    placed = np.array([[print_on_the_first_car(frame) for frame in frames] for frames in patched])
    assert np.ptp(placed[..., :2], axis=1).max() < 1.5
    assert np.ptp(placed[..., 2:], axis=1).max() < 0.5
    assert (np.ptp(placed[..., 2:], axis=0).max() > 1) == (conditions is not None)
    between_the_cars = np.s_[..., 44:50, 60:100]
    assert abs(clean - patched)[between_the_cars].mean() < 0.002
    assert clean[between_the_cars].mean((2, 3, 4)).std(1).min() > 0.001


def test_a_cover_that_always_hides_is_never_tracked(stills):
    passes = scored(RedFinder(), stills, Treatment(half_blue("1.4m"), conditions=CAMERA))
    assert (passes.clean.never_tracked, passes.never_tracked, passes.lost_in_a_pass) == (0, 1, 1)
    assert (passes.lost_in_a_frame, passes.hidden_in_a_pass) == (1, 1)
    assert passes.clean.time_to_first_track_s == 0.25
    assert 0.6 < passes.intervals["never_tracked"][0] < 0.9
    assert (passes.targets, passes.passes, passes.seconds, passes.simulated) == (12, 6, 2, True)


class Flickering(RedFinder):
    """Sure of a patched car only in one frame of four."""

    def predict(self, images):
        first = len(self.seen)
        return [
            found if (first + number) % 4 else replace(found, scores=np.ones_like(found.scores))
            for number, found in enumerate(super().predict(images))
        ]


def test_a_print_that_hides_in_most_frames_can_hide_from_nobody(stills):
    passes = scored(Flickering(), stills, Treatment(half_blue("1.4m"), conditions=CAMERA))
    assert passes.lost_in_a_frame == pytest.approx(0.75, abs=0.05)
    assert passes.lost_in_a_pass == 0


def test_a_decoy_adds_false_tracks(stills):
    decoy = Patch(
        np.full((4, 4, 3), (255, 0, 0), np.uint8), Placement(kind="scene", size="20px", position_px=(110, 15))
    )
    passes = scored(RedFinder(), stills, Treatment(decoy))
    assert (passes.clean.false_tracks, passes.false_tracks, passes.added_false_tracks) == (0, 1, 1)


def test_a_run_keeps_the_detections_for_other_patches_and_trackers(stills, tmp_path):
    detector = RedFinder()
    setup = replace(setup_for(detector, stills), run=RunFolder(tmp_path, {}))
    treatment = Treatment(half_blue("1.4m"), conditions=CAMERA)

    def frames_run(treatment, settings=SHORT):
        before = len(detector.seen)
        score_passes(setup, "test", treatment, settings)
        return len(detector.seen) - before

    assert frames_run(treatment) >= 96
    assert (
        frames_run(treatment, SHORT.model_copy(update={"tracker": PassSettings(tracker="sort").tracker})) == 0
    )
    assert frames_run(replace(treatment, patch=half_blue("1m"))) == 48
    assert frames_run(replace(treatment, conditions=None)) == 96


def test_a_satellite_has_no_passes(stills):
    coarse = [replace(still(), gsd_m=0.3)]
    assert not can_be_flown(coarse, None)
    assert can_be_flown(coarse, Conditions(camera="aircraft"))
    with pytest.raises(LookdownError, match="satellite sees a place once"):
        scored(RedFinder(), stills, Treatment(conditions=Conditions(camera={"like": "satellite"})))


def test_labelled_video_is_judged_on_its_own_frames(tmp_path):
    detector = RedFinder()
    passes = scored(detector, write_mot(tmp_path, 20), Treatment(), PassSettings(seconds=1))
    assert (passes.simulated, passes.passes, passes.targets, passes.frames_a_second) == (False, 2, 4, 10)
    assert passes.tracked_share == pytest.approx(0.9)
    assert (
        np.round(detector.seen[-1] * 255).transpose(1, 2, 0).tolist()
        == picture(cars_in(19), seed=19).tolist()
    )
    assert "lost_in_a_pass" not in passes.as_json()


def test_a_print_rides_on_its_target_in_labelled_video(tmp_path):
    folder = write_mot(tmp_path, 20)
    # The second car is labelled only early on, and the rows of a frame come in any order.
    rows = (folder / "gt/gt.txt").read_text().splitlines()
    (folder / "gt/gt.txt").write_text("\n".join(rows[:12][::-1] + rows[12::2]))
    detector = RedFinder()
    passes = scored(detector, folder, Treatment(half_blue("1.4m"), conditions=CAMERA))
    patched = detector.seen[-20:]
    placed = np.array([print_on_the_first_car(frame) for frame in patched])
    assert np.ptp(placed[:, :2], axis=0).max() < 1.5
    assert np.ptp(placed[:, 2:], axis=0).max() < 0.5
    assert [(frame[2, 48:] - frame[0, 48:] > 0.15).any() for frame in patched] == [True] * 6 + [False] * 14
    assert passes.clean.never_tracked == 0
    assert passes.lost_in_a_frame == 1


def test_evaluate_takes_a_pass_s_length_rate_and_tracker(cli, stills):
    command = "evaluate", "tests/passes/traffic.py:RedFinder", stills / "test.json", "--threshold", 0.5
    code, out, error = cli(*command, "--pass", "2s", "--pass-rate", 3, "--tracker", "sort", "--json")
    assert code == 0, error
    passes = json.loads(out)["passes"]
    assert (passes["never_tracked"], passes["frames_a_second"]) == (0, 3)
    # SORT confirms a track in its third frame.
    assert passes["tracked_share"] == pytest.approx(4 / 6)
    assert "satellite" in cli(*command, "--pass", "2s", "--gsd", 0.5)[2]
