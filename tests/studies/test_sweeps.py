"""Sweeps that stop once an interval has settled the question."""

import pytest

import lookdown
from lookdown.conclusions.status import is_settled
from lookdown.results.scores import Estimate
from tests import half_weak_toy
from tests.graded_toys import write_graded_car_park


@pytest.mark.parametrize(
    ("low", "high", "settled"),
    [(0.4, 0.6, True), (0.0, 0.04, True), (0.12, 0.3, False), (0.0, 0.09, False), (None, None, False)],
)
def test_an_interval_settles_a_question_only_with_room_to_spare(low, high, settled):
    assert is_settled(Estimate(value=0, low=low, high=high), minimum=0.1) is settled


def test_a_sweep_stops_at_a_sample_that_settles_it_and_goes_on_where_one_does_not(tmp_path):
    data = write_graded_car_park(tmp_path / "park", test_images=72)

    def scores(min_lost):
        (tmp_path / "s.toml").write_text(
            f"min_lost = {min_lost}\n"
            f'data.park = {{ path = "{data}" }}\n'
            f'detectors.toy = {{ data = "park", load = "{half_weak_toy.__file__}:build", threshold = 0.5 }}\n'
            'patches.p = { method = "camolo", detector = "toy", size = "14px", steps = 1, start = "red" }\n'
            'evaluations.main = { controls = ["grey"], stop_when_settled = true, examples = false }\n'
        )
        (trial,) = lookdown.run(tmp_path / "s.toml", out=tmp_path / "run", trust_code=True).results["trials"]
        return trial["scores"]

    settled = scores(min_lost=0.01)
    assert {each["images"] for each in settled.values()} == {60}
    assert {each["images"] for each in scores(min_lost=settled["patch"]["lost"]).values()} == {72}
