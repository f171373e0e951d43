from dataclasses import replace

import numpy as np
import pytest

from lookdown.metrics.intervals import Resampling
from lookdown.metrics.outcomes import Outcome, best_threshold, judge
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import ANY_CLASS
from tests.miniatures import scene

CARS = [[x, 0, x + 20, 20] for x in (0, 40, 80, 120)]


def test_a_distorted_or_misnamed_vehicle_is_not_hidden():
    found = Detections.of(
        [CARS[0], CARS[1], [80, 0, 115, 45], [200, 0, 220, 20], CARS[3]], [0, 1, 0, 0, 0], [1, 1, 1, 1, 0.1]
    )
    judged = judge(scene("a", CARS), found, 0.5)
    assert judged.vehicles.tolist() == [Outcome.FOUND, Outcome.WRONG_CLASS, Outcome.DISTORTED, Outcome.HIDDEN]
    assert judged.false_alarms.tolist() == [False, False, False, True]


def test_a_neighbours_box_does_not_reveal_a_hidden_vehicle():
    parked = [[0, 0, 20, 20], [12, 0, 32, 20]]
    assert judge(scene("a", parked), Detections.of(parked[:1], [0]), 0.5).vehicles[1] == Outcome.HIDDEN


def test_hundreds_of_decoys_do_not_count_as_hiding():
    decoys = [[200 + n, 50, 210 + n, 60] for n in range(250)]
    judged = judge(
        scene("a", CARS[:1]), Detections.of(decoys + CARS[:1], [0] * 251, [0.99] * 250 + [0.6]), 0.5
    )
    assert judged.vehicles.tolist() == [Outcome.FOUND]
    assert judged.false_alarms.sum() == 250


@pytest.mark.parametrize(("label", "alarms"), [(ANY_CLASS, 0), (0, 0), (1, 1)])
def test_detections_in_ignored_regions_are_not_false_alarms(label, alarms):
    with_region = replace(scene("a"), ignored=Detections.of([[0, 0, 50, 50]], [label]))
    assert judge(with_region, Detections.of(CARS[:1], [0]), 0.5).false_alarms.sum() == alarms


def test_the_threshold_separates_hits_from_misses():
    found = Detections.of([*CARS[:2], [300, 0, 320, 20], [400, 0, 420, 20]], [0] * 4, [0.9, 0.7, 0.3, 0.2])
    assert best_threshold([scene("a", CARS[:2])], [found]) == pytest.approx(0.5)
    assert best_threshold([scene("a", CARS)], [Detections.empty()]) == 0.25


def test_intervals_follow_sources_and_not_images():
    rates = np.repeat(np.random.default_rng(0).random(8), 30)

    def width(sources):
        resampling = Resampling([str(source) for source in sources], np.random.default_rng(0))
        estimate = resampling.estimate(resampling.ratio(rates, np.ones(240)))
        return estimate["high"] - estimate["low"]

    assert width(np.arange(240) // 30) > 4 * width(np.arange(240))


def test_too_few_sources_give_no_interval():
    resampling = Resampling(["a", "a", "b"], np.random.default_rng(0))
    assert resampling.estimate(resampling.total([1, 2, 3])) == {"value": 6, "low": None, "high": None}


def test_losing_none_of_a_few_vehicles_does_not_rule_a_loss_out():
    resampling = Resampling(list("abcdef"), np.random.default_rng(0))
    estimate = resampling.estimate(resampling.ratio([0] * 6, [1] * 6), share_of=6)
    assert list(estimate.values()) == pytest.approx([0, 0, 0.39], abs=0.005)


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    rng, held = np.random.default_rng(0), 0
    resampling = Resampling([f"{n:02}" for n in range(24)], rng)
    for _ in range(400):
        vehicles = rng.integers(3, 40, 24)
        estimate = resampling.estimate(resampling.ratio(rng.binomial(vehicles, rng.beta(3, 7, 24)), vehicles))
        held += estimate["low"] <= 0.3 <= estimate["high"]
    assert 0.9 <= held / 400 <= 0.99
