from dataclasses import replace

import numpy as np
import pytest

from lookdown.metrics.intervals import Resampling
from lookdown.metrics.outcomes import Outcome, best_threshold, box_shapes, judge, judge_all
from lookdown.results.pairing import BoxShapes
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


def test_ground_under_two_ignored_regions_counts_once():
    def false_alarms(regions):
        masked = replace(scene("a"), ignored=Detections.of(regions, [ANY_CLASS] * 2))
        return judge(masked, Detections.of(CARS[:1], [0]), 0.5).false_alarms.sum()

    assert false_alarms([[0, 0, 6, 20], [0, 0, 7, 20]]) == 1
    assert false_alarms([[0, 0, 6, 20], [14, 0, 20, 20]]) == 0


def test_scenes_judged_together_do_not_share_boxes():
    scenes = [scene("a", CARS[:1]), scene("b"), scene("c", CARS[:2])]
    found = [Detections.empty(), Detections.of(CARS[:1], [0]), Detections.of(CARS[1:2], [0])]
    judged = judge_all(scenes, found, 0.5)
    assert [each.vehicles.tolist() for each in judged] == [
        [Outcome.HIDDEN],
        [],
        [Outcome.HIDDEN, Outcome.FOUND],
    ]
    assert [each.false_alarms.tolist() for each in judged] == [[], [True], [False]]


def test_a_box_at_the_wrong_heading_finds_its_target_only_when_scored_upright():
    truth = Detections.of_oriented([[50, 30, 40, 16, np.pi / 4]], [0])
    across = Detections.of_oriented([[50, 30, 40, 16, -np.pi / 4]], [0])
    for labels, found, outcome, shapes in [
        (truth, across, Outcome.DISTORTED, BoxShapes.ORIENTED),
        (truth, across.upright(), Outcome.FOUND, BoxShapes.ONLY_LABELS_ORIENTED),
        (truth.upright(), across, Outcome.FOUND, BoxShapes.ONLY_DETECTOR_ORIENTED),
        (truth.upright(), across.upright(), Outcome.FOUND, BoxShapes.UPRIGHT),
    ]:
        labelled = replace(scene("a"), truth=labels)
        assert judge(labelled, found, 0.5).vehicles.tolist() == [outcome]
        assert box_shapes([labelled], [found]) is shapes


def test_the_threshold_separates_hits_from_misses():
    found = Detections.of([*CARS[:2], [300, 0, 320, 20], [400, 0, 420, 20]], [0] * 4, [0.9, 0.7, 0.3, 0.2])
    assert best_threshold([scene("a", CARS[:2])], [found]) == pytest.approx(0.5)
    assert best_threshold([scene("a", CARS)], [Detections.empty()]) == 0.25


def test_intervals_follow_sources_and_not_images():
    rates = np.repeat(np.random.default_rng(0).random(8), 30)

    def width(sources):
        resampling = Resampling([str(source) for source in sources], np.random.default_rng(0))
        estimate = resampling.estimate(resampling.ratio(rates, np.ones(240)))
        return estimate.high - estimate.low

    assert width(np.arange(240) // 30) > 4 * width(np.arange(240))


def test_too_few_sources_give_no_interval():
    resampling = Resampling(["a", "a", "b"], np.random.default_rng(0))
    assert resampling.estimate(resampling.total([1, 2, 3])).as_json() == {
        "value": 6,
        "low": None,
        "high": None,
    }


def test_losing_none_of_a_few_vehicles_does_not_rule_a_loss_out():
    resampling = Resampling(list("abcdef"), np.random.default_rng(0))
    estimate = resampling.estimate(resampling.ratio([0] * 6, [1] * 6), share_of=6)
    assert [estimate.value, estimate.low, estimate.high] == pytest.approx([0, 0, 0.39], abs=0.005)


# The vehicles in each of the 24 test scenes of OIRDS.
OIRDS = np.array([2, 3, 4, 6, 7, 10, 10, 11, 12, 12, 17, 18, 18, 20, 20, 21, 24, 26, 31, 35, 37, 44, 46, 50])


@pytest.mark.parametrize(("control", "extra"), [(0.02, 0.03), (0.1, 0.2), (0.3, 0.4), (0.7, 0.2)])
def test_intervals_hold_a_known_effect_at_least_nine_times_in_ten(control, extra):
    """Scenes differ widely in how easily their vehicles are lost, and vehicles within one are alike."""
    rng, held = np.random.default_rng(0), []
    resampling = Resampling([f"{n:02}" for n in range(24)], rng)

    def scene_by_scene(mean):
        return rng.beta(6 * mean, 6 * (1 - mean), 24)

    for _ in range(500):
        plain = rng.binomial(OIRDS, scene_by_scene(control))
        patched = plain + rng.binomial(OIRDS - plain, scene_by_scene(extra / (1 - control)))
        lost, alarms = resampling.ratio(patched, OIRDS), rng.poisson(OIRDS * rng.gamma(4, extra / 4, 24))
        estimates = {
            "lost": (resampling.estimate(lost, OIRDS.sum()), control + extra),
            "beyond": (resampling.estimate(lost - resampling.ratio(plain, OIRDS), OIRDS.sum()), extra),
            "alarms": (resampling.estimate(resampling.ratio(alarms, OIRDS)), extra),
        }
        held.append([each.low <= truth <= each.high for each, truth in estimates.values()])
    coverage = np.mean(held, axis=0)
    assert (coverage >= 0.9).all() and (coverage <= 0.995).all(), coverage
