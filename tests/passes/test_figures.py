"""Track figures, against py-motmetrics and on cases whose answers are known."""

from dataclasses import replace
from itertools import groupby

import motmetrics
import numpy as np
import pytest

from lookdown import Detections
from lookdown.passes.figures import track_figures
from lookdown.passes.judging import PassJudge
from lookdown.scenes.detections import ious

CAR = Detections.of([0, 0, 40, 20], [0])


def crowded_frames(rng, count=30, cars=6):
    """Cars that overlap as they move, under tracks that wobble, drop out and change their ids."""
    starts, steps = rng.uniform(0, 40, (cars, 2)), rng.uniform(-1, 1, (cars, 2))
    first_frames, ids = rng.integers(0, 10, cars), np.arange(1, cars + 1)
    chances = rng.choice([0, 0.4, 0.9], cars)
    for frame in range(count):
        corners = starts + frame * steps
        truth = Detections.of(np.hstack([corners, corners + 30]), np.zeros(cars))
        found = replace(truth, boxes=truth.boxes + rng.normal(0, 2.5, (cars, 4)).astype(np.float32))
        ids = np.where(rng.random(cars) < 0.05, ids + cars, ids)
        in_view, seen = frame >= first_frames, rng.random(cars) < chances
        yield replace(truth, track_ids=np.arange(cars))[in_view], found[seen], ids[seen]


@pytest.mark.parametrize("seed", range(12))
def test_the_figures_agree_with_motmetrics(seed):
    judge, theirs = PassJudge("lot", 10), motmetrics.MOTAccumulator(auto_id=True)
    for truth, found, ids in crowded_frames(np.random.default_rng(seed)):
        judge.add(truth, found, ids)
        overlap = ious(truth.boxes, found.boxes)
        theirs.update(truth.track_ids, ids, np.where(overlap >= 0.5, 1 - overlap, np.nan))
    ours = track_figures([judge])
    names = ["recall", "num_switches", "num_unique_objects"]
    summary = motmetrics.metrics.create().compute(theirs, metrics=names, return_dataframe=False)
    events = theirs.mot_events.dropna(subset="OId")
    hits = [(each.Type != "MISS").tolist() for _, each in events.groupby("OId")]
    tracked = [each for each in hits if any(each)]
    gaps = [
        max((len(list(run)) for hit, run in groupby(each[each.index(True) :]) if not hit), default=0)
        for each in tracked
    ]
    assert ours.targets == summary["num_unique_objects"]
    assert ours.tracked_share == pytest.approx(summary["recall"])
    assert ours.id_switches * len(tracked) == pytest.approx(summary["num_switches"])
    assert ours.never_tracked == pytest.approx(1 - len(tracked) / len(hits))
    assert ours.time_to_first_track_s == pytest.approx(np.mean([each.index(True) for each in tracked]) / 10)
    assert ours.longest_gap_s == pytest.approx(np.mean(gaps) / 10)


def judged(found, source="lot", frames=10, truth=CAR, ignored=None):
    judge = PassJudge(source, 10)
    for _ in range(frames):
        judge.add(truth, found, np.arange(1, len(found) + 1), ignored)
    return judge


def test_a_track_that_fits_badly_is_neither_a_match_nor_false():
    judge = judged(CAR.shifted(25, 0))
    assert judge.targets[0].touched
    assert judge.targets[0].frames_tracked == 0
    assert judge.false_tracks == 0


def test_a_neighbour_s_track_does_not_touch_a_hidden_target():
    judge = judged(CAR, truth=Detections.join([CAR, CAR.shifted(25, 0)]))
    assert [target.touched for target in judge.targets.values()] == [True, False]


def test_a_track_in_an_ignored_region_is_not_false():
    stray = CAR.shifted(100, 0)
    assert judged(stray).false_tracks == 1
    assert judged(stray, ignored=Detections.of([90, 0, 400, 400], [-1])).false_tracks == 0


def test_a_glimpse_does_not_count():
    figures = track_figures([judged(Detections.empty(), frames=4)])
    assert figures.targets == 0
    assert figures.never_tracked is None


def test_intervals_resample_sources_and_not_passes():
    def interval(source_of):
        passes = [judged(CAR if number < 30 else CAR[:0], source_of(number)) for number in range(60)]
        return track_figures(passes).intervals.get("never_tracked")

    narrow, wide = interval(str), interval(lambda number: str(number // 10))
    assert wide[0] < narrow[0] < 0.5 < narrow[1] < wide[1]
    assert interval(lambda number: str(number // 30)) is None
