"""The tracker, its settings, and the figures of a detector that blinks on a known schedule."""

import numpy as np
import pytest

from lookdown import Detections, LookdownError
from lookdown.passes.figures import track_figures
from lookdown.passes.judging import PassJudge
from lookdown.passes.settings import pass_settings, tracker_settings
from lookdown.passes.tracker import Tracker

SCORES = {"#": 0.9, "-": 0.2, "_": 0.05}
"""A schedule has one sign for each frame: a sure box, a faint one, one below the tracker's floor, or none."""


def follow(*schedules, tracker=None, frames_a_second=10, targets=None):
    """Each schedule is a car's, in a lane of its own. Only the first `targets` of them are real."""
    following = Tracker(tracker_settings(tracker).for_threshold(0.5), frames_a_second)
    judge, ids = PassJudge("lot", frames_a_second), []
    for frame, signs in enumerate(zip(*schedules, strict=True)):
        boxes = [[2 * frame, 50 * lane, 2 * frame + 40, 50 * lane + 20] for lane in range(len(signs))]
        cars = Detections.of(boxes, [0] * len(signs), [SCORES.get(sign, 0) for sign in signs])
        found = cars[cars.scores > 0]
        ids.append(following.update(found))
        judge.add(cars[:targets], found, ids[-1])
    return track_figures([judge]), ids


@pytest.mark.parametrize(
    ("schedule", "frames_tracked", "first_s", "gap_s", "switches"),
    [
        ("####################", 19, 0.1, 0.0, 0),
        ("   ####   ####  ####", 11, 0.4, 0.3, 0),
        ("#-------------------", 19, 0.1, 0.0, 0),
        ("#####____###########", 15, 0.1, 0.4, 0),
        ("#####               ", 4, 0.1, 1.5, 0),
        # The track is dropped after a second, and the new one takes a frame to be confirmed.
        ("####            ####", 6, 0.1, 1.3, 1),
    ],
)
def test_a_blinking_detector_gives_the_expected_gaps(schedule, frames_tracked, first_s, gap_s, switches):
    figures, _ = follow(schedule)
    assert figures.never_tracked == 0
    assert figures.tracked_share == pytest.approx(frames_tracked / 20)
    assert figures.time_to_first_track_s == pytest.approx(first_s)
    assert figures.longest_gap_s == pytest.approx(gap_s)
    assert figures.id_switches == switches


@pytest.mark.parametrize("schedule", ["# # # # # ", "----------", "          "])
def test_lone_boxes_and_faint_ones_confirm_no_track(schedule):
    figures, _ = follow(schedule, "##########")
    assert figures.never_tracked == 0.5
    assert figures.time_to_first_track_s == pytest.approx(0.1)


def test_a_steady_false_alarm_is_a_false_track_and_a_flicker_is_not():
    figures, _ = follow("##########", "  #####   ", "#   #   # ", targets=1)
    assert figures.false_tracks == 1


def test_ids_follow_their_boxes_and_start_from_one_in_every_clip():
    for _ in range(2):
        _, ids = follow("  ##-", "#-###")
        assert [each.tolist() for each in ids] == [[0], [1], [0, 1], [2, 1], [2, 1]]


def test_a_slow_frame_rate_still_keeps_tracks():
    assert follow("#####", frames_a_second=0.5)[0].never_tracked == 0


def test_sort_does_without_faint_boxes():
    assert follow("#####-----", tracker="sort")[0].tracked_share == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.toml", "minimum_consecutive_frames = 4"),
        ("mine.json", '{"minimum_consecutive_frames": 4, "frame_rate": 25}'),
        ("mine.yaml", "\ufeffminimum_consecutive_frames: 4\r\n"),
    ],
)
def test_a_file_s_settings_reach_the_tracker(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert follow("##########", tracker=tmp_path / name)[0].time_to_first_track_s == pytest.approx(0.3)


def test_ultralytics_keys_are_understood():
    given = {
        "tracker_type": "bytetrack",
        "track_high_thresh": 0.15,
        "track_low_thresh": 0.04,
        "new_track_thresh": 0.18,
        "track_buffer": 60,
        "match_thresh": 0.8,
        "fuse_score": True,
    }
    assert tracker_settings(given).for_threshold(0.5).minimum_iou_threshold == 0.2
    figures, _ = follow("--__            ____", tracker=given)
    assert figures.tracked_share == pytest.approx(7 / 20)
    assert figures.id_switches == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("lost_track_bufer: 3", r"mine.yaml, lost_track_bufer: .* Did you mean lost_track_buffer"),
        ("lowest_score: 10", "mine.yaml, lowest_score"),
        ("tracker_type: botsort", "no tracker botsort"),
        ("- 1", "mine.yaml holds no table"),
        ("a: [", "Cannot read .*mine.yaml"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, said):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(LookdownError, match=said):
        tracker_settings(tmp_path / "mine.yaml")


def test_a_pass_s_length():
    assert [pass_settings(given).seconds for given in ("3s", "2.5 S", 4, "10")] == [3, 2.5, 4, 10]
    for given in ("3m", "0s", np.nan):
        with pytest.raises(LookdownError, match="--pass: "):
            pass_settings(given)
