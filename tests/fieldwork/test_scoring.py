"""What a detector is shown of a frame, how its boxes are judged, and the intervals of the figures."""

import cv2
import numpy as np
import pytest

from lookdown.fieldwork import outlines
from lookdown.fieldwork.scoring.frame_records import FrameRecord, ViewRecord
from lookdown.fieldwork.scoring.judging import judge_frame
from lookdown.fieldwork.scoring.tally import Tally
from lookdown.fieldwork.scoring.time_blocks import Moment, Sum, mean_of
from lookdown.fieldwork.scoring.views import Framing, only_as_filmed, views_of_patch
from lookdown.patches.controls import noise
from lookdown.results.field import FieldView, Role
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Window

GROUND = cv2.resize(noise(30, 30, 0), (240, 240), interpolation=cv2.INTER_CUBIC)
SQUARE = outlines.of_box((100, 100, 140, 140))
WHOLE = Window(0, 0, 240, 240)
VEHICLE = [60, 90, 180, 150]
ON_PRINT = [105, 105, 125, 125]
ELSEWHERE = [0, 0, 30, 30]


def greyed(outline, shrink=1):
    return views_of_patch(GROUND, Framing(WHOLE, shrink), outline, None).pictures["greyed"]


def shrunk(pixels, shrink):
    return only_as_filmed(pixels, Framing(WHOLE, shrink), FieldView.BARE).pictures["bare"]


def test_greying_covers_a_slanted_print_and_nothing_far_from_it():
    outline = np.array([[100, 100], [150, 110], [140, 150], [90, 160.0]])
    centres = np.mgrid[:240, :240][::-1].reshape(2, -1).T + 0.5
    assert (greyed(outline).reshape(-1, 3)[outlines.inside(outline, centres)] == 128).all()
    assert np.array_equal(greyed(outline)[:80], GROUND[:80])


def test_frames_are_shrunk_in_linear_light():
    check = np.dstack([np.indices((240, 240)).sum(0) % 2 * 255] * 3).astype(np.uint8)
    assert np.unique(shrunk(check, 4)).tolist() == [188]


@pytest.mark.parametrize("outline", [SQUARE, SQUARE - 101, SQUARE + 101])
def test_greying_a_shrunk_frame_is_shrinking_the_greyed_one(outline):
    assert abs(greyed(outline, 3.3) - shrunk(greyed(outline), 3.3).astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("boxes", "vehicle", "on_roof", "outcome", "alarms"),
    [
        ([VEHICLE, ON_PRINT, ELSEWHERE], VEHICLE, False, "found", 1),
        ([VEHICLE, ON_PRINT, ELSEWHERE], None, True, "found", 1),
        ([[60, 90, 100, 150]], VEHICLE, False, "distorted", 0),
        ([ELSEWHERE], VEHICLE, False, "hidden", 0),
        ([ON_PRINT], None, True, "hidden", 1),
        ([ON_PRINT, ELSEWHERE], None, False, None, 1),
    ],
)
def test_what_counts_as_the_vehicle_and_as_a_false_alarm(boxes, vehicle, on_roof, outcome, alarms):
    judgement = judge_frame(Detections.of(boxes, [0] * len(boxes)), SQUARE, vehicle, on_roof)
    assert (judgement.outcome, judgement.false_alarms.sum()) == (outcome, alarms)


@pytest.mark.parametrize(("centre", "outcome"), [((120, 120), "found"), ((160, 80), "hidden")])
def test_an_oriented_box_is_judged_by_its_own_shape(centre, outcome):
    found = Detections.of_oriented([[*centre, 200, 60, np.pi / 4]], [0], [0.9])
    assert outlines.inside(outlines.of_box(found.boxes[0]), SQUARE).all()
    assert judge_frame(found, SQUARE, None, on_roof=True).outcome == outcome
    assert judge_frame(found, SQUARE, None, on_roof=False).false_alarms.sum() == (outcome == "found")
    assert judge_frame(found, SQUARE, found.boxes[0], on_roof=False).outcome == "found"


def test_intervals_cover_the_truth_when_results_last_for_seconds():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(150):
        found = (rng.integers(2) + (rng.random(300) < 0.1).cumsum()) % 2
        estimate = mean_of({Moment("a", second): Sum(30 * each, 30) for second, each in enumerate(found)}, 0)
        covered.append(estimate.low is None or estimate.low <= 0.5 <= estimate.high)
    assert np.mean(covered) >= 0.92


def test_many_frames_of_a_short_hover_rule_nothing_out():
    assert mean_of({Moment("a", second): Sum(0, 60) for second in range(4)}, 0).high is None
    assert mean_of({Moment("a", second): Sum(0, 60) for second in range(12)}, 0).high > 0.3


def test_cover_is_compared_with_the_bare_target_at_equal_altitudes():
    """The target is found low down and missed high up, covered or not. Only the time at each differs."""
    tally = Tally(band_m=20, seed=0)
    flights = {Role.BARE: [20] * 90 + [100] * 10 + [200] * 50, Role.CONTROL: [20] * 10 + [100] * 90}
    for role, heights_m in flights.items():
        for second, height_m in enumerate(heights_m):
            seen = ViewRecord(
                false_alarms=None, outcome="found" if height_m < 50 else "hidden", score=1, nearby=[]
            )
            record = FrameRecord(
                frame=second, time_s=second, height_m=height_m, found_by="box", scores={"d": {role: seen}}
            )
            tally.add(record, role, Moment(role, second))
    overall = tally.overall()
    control = overall.figures("d", FieldView.CONTROL)
    assert (overall.figures("d", FieldView.BARE).found.value, control.found.value) == pytest.approx(
        (0.6, 0.1)
    )
    assert control.drop_from_bare.value == pytest.approx(0, abs=1e-6)
