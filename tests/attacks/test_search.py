"""The search, on detectors whose weaknesses are known."""

from types import SimpleNamespace

import pytest
import torch

import lookdown
from lookdown import Candidates, Detections
from lookdown.attacks.descent import Descent
from lookdown.attacks.objectives import Aims, target_losses
from lookdown.attacks.referee import ValidationReferee
from lookdown.attacks.settings import Attack
from lookdown.attacks.trying import QuickTest
from lookdown.results.search import Maker, Search
from tests import toy_detectors
from tests.toy_detectors import ROOF_SIZE, Toy, write_car_park


@pytest.fixture(scope="module")
def park(tmp_path_factory):
    return write_car_park(tmp_path_factory.mktemp("park"))


def searched(detector, park, path, steps=120, **settings):
    settings = {"method": "camolo", "size": ROOF_SIZE, "texture_px": 14, "threshold": 0.5, **settings}
    patch = lookdown.attack(detector, park, out=path, search=True, steps=steps, batch=2, **settings)
    lost = lookdown.evaluate(detector, park, patch=path, threshold=0.5)["lost"]
    return Search.model_validate(patch.recipe["search"]), lost


def test_it_finds_a_pattern_and_stops_before_its_limit(park, tmp_path):
    search, lost = searched(toy_detectors.weak_to_a_spot(), park, tmp_path / "p.png", steps=360)
    assert lost == 1 and search.winner.maker is Maker.GRADIENT and not search.gradient_misleading
    assert search.converged and search.steps < 360
    descents = [each for each in search.candidates if each.maker is Maker.GRADIENT]
    assert len({each.objective for each in descents}) == 3 and "noise" in {each.start for each in descents}


def steps_under_a_referee(harms, packed, pace=0):
    """The steps that descents with these unchanging harms take, and whether they converged."""
    attack = Attack(method="camolo", steps=480)
    descents = [Descent(attack, torch.full((3, 2, 2), harm)) for harm in harms]
    test = SimpleNamespace(harms=lambda textures: [texture.mean().item() for texture in textures])
    referee = ValidationReferee(test, descents, packed, pace)
    while active := [each for each in descents if each.active]:
        for descent in active:
            descent.steps += 1
        referee.review(descents, active[0].steps)
    return [each.steps for each in descents], referee.converged


@pytest.mark.parametrize(("packed", "steps_taken"), [(False, [40, 80, 40, 180]), (True, [20, 40, 20, 90])])
def test_weak_descents_are_dropped_early_and_the_best_stops_once_it_stalls(packed, steps_taken):
    assert steps_under_a_referee((0.1, 0.3, 0.2, 0.4), packed) == (steps_taken, True)


@pytest.mark.parametrize(("pace", "steps_taken"), [(0.5, [40, 40]), (0.35, [40, 90])])
def test_a_later_race_goes_on_only_if_it_keeps_the_pace_of_the_head_start(pace, steps_taken):
    assert steps_under_a_referee((0.3, 0.4), True, pace)[0] == steps_taken


def test_a_search_that_runs_out_of_steps_says_so(park, tmp_path):
    search, _ = searched(toy_detectors.barely_weak(), park, tmp_path / "p.png", steps=3)
    assert not search.converged and search.steps == 3


def _backwards(weakness):
    """The same values, with a gradient that points the wrong way."""
    return lambda images: 2 * weakness(images).detach() - weakness(images)


def test_paint_wins_over_descents_that_spoil_it_and_is_sought_beyond_the_eight_corners(park, tmp_path):
    def nearness_to_orange(images):
        roofs = toy_detectors._roofs(images, 3).mean((3, 4))
        return 2 - 4 * (roofs - torch.tensor([1, 0.45, 0])).norm(dim=2)

    search, lost = searched(Toy(_backwards(nearness_to_orange)), park, tmp_path / "p.png", steps=48)
    assert lost == 1 and search.winner.start == "orange"
    paint = next(each for each in search.candidates if each.maker is Maker.PAINT)
    assert search.winner.harm >= paint.harm


@pytest.mark.parametrize("also_in_training", [True, False])
def test_plain_paint_that_leads_on_validation_must_lead_in_training_too(
    also_in_training, park, tmp_path, monkeypatch
):
    def harms(test, textures):
        favours_paint = test.part == "validation" or also_in_training
        is_plain = [bool((texture == texture[:, :1, :1]).all()) for texture in textures]
        return [0.9 if each == favours_paint else 0.1 for each in is_plain]

    def new_test(test, opponents, part, windows):
        test.part, test._tests = part, []

    monkeypatch.setattr(QuickTest, "__init__", new_test)
    monkeypatch.setattr(QuickTest, "harms", harms)
    # A search without gradients that finds nothing ends on its paint, and so shares that paint's lead.
    monkeypatch.setattr("lookdown.attacks.search.block_search", lambda opponents, start, tries: start)
    search, _ = searched(toy_detectors.barely_weak(), park, tmp_path / "p.png", steps=3)
    assert (search.winner.maker is not Maker.GRADIENT) == also_in_training
    assert search.gradient_misleading == also_in_training


class BendsToRose(Toy):
    """A rose roof draws the box onto itself. A roof near green hides it, but far from green nothing moves."""

    def __init__(self):
        super().__init__(lambda images: (1.5 - 3 * self.distance(images, (0.0, 0.8, 0.2))).clamp(min=0))

    def distance(self, images, colour):
        return (toy_detectors._roofs(images, 3).mean((3, 4)) - torch.tensor(colour)).norm(dim=2)

    def predict(self, images):
        is_bent = self.distance(images, (1.0, 0.0, 0.5)) < 0.2
        boxes = self.boxes + is_bent[..., None] * torch.tensor([0, 14, 0, -14])
        scores = self.candidates(images).class_scores.detach()
        return [Detections.of(own, [0, 0], each) for own, each in zip(boxes, scores, strict=True)]


def test_a_search_starts_from_the_paint_that_hides_as_well_as_the_one_that_bends_boxes(park, tmp_path):
    search, _ = searched(BendsToRose(), park, tmp_path / "p.png", steps=48)
    harms = {each.start: each.estimated_harm for each in search.candidates if each.maker is Maker.GRADIENT}
    assert harms.pop("noise") < 0.1
    assert harms.keys() == {"rose", "green"} and max(harms.values()) > 0.9


def test_an_automatic_start_reaches_colours_that_noise_does_not(park, tmp_path):
    def lost_from(start):
        settings = {"method": "camolo", "size": ROOF_SIZE, "rate": 0.02, "steps": 30, "threshold": 0.5}
        lookdown.attack(BendsToRose(), park, out=tmp_path / f"{start}.png", start=start, **settings)
        return lookdown.evaluate(BendsToRose(), park, patch=tmp_path / f"{start}.png", threshold=0.5)["lost"]

    assert lost_from("auto") == 1 and lost_from("noise") == 0


def test_a_misleading_gradient_is_beaten_without_one_and_reported(park, tmp_path):
    def left_brighter_than_right(images):
        roofs = toy_detectors._roofs(images, 6)
        return 0.75 + 2 * (roofs[..., :6].mean((2, 3, 4)) - roofs[..., 6:].mean((2, 3, 4)))

    detector = Toy(_backwards(left_brighter_than_right))
    search, lost = searched(detector, park, tmp_path / "p.png", steps=240)
    assert lost == 1 and search.winner.maker is Maker.GRADIENT_FREE and search.gradient_misleading


def test_a_stopped_search_resumes_to_the_same_patch(dense, site, tmp_path, interrupt):
    def make(name):
        settings = {"method": "robust", "search": True, "steps": 6, "merge_classes": True}
        return lookdown.attack(dense, site, out=tmp_path / name, **settings)

    make("a.png")
    interrupt(3)
    with pytest.raises(KeyboardInterrupt):
        make("b.png")
    make("b.png")
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize(
    ("objective", "unmet", "met"),
    [
        ("margin", [0.6, 0.0], [0.05, 0.0]),
        ("count", [0.9, 0.0], [0.01, 0.0]),
        ("wrong-class", [0.6, 0.5], [0.6, 0.95]),
        ("decoy", [0.4, 0.0], [0.95, 0.0]),
    ],
)
def test_each_objective_is_met_by_what_it_asks_of_the_box_on_its_target(objective, unmet, met):
    boxes = torch.tensor([[[0.0, 0, 10, 10], [50, 50, 60, 60]]])
    aims = Aims(boxes[:, :1], torch.ones(1, 1, dtype=torch.bool), torch.tensor([[[True, False]]]))

    def loss(scores):
        found = Candidates(boxes, torch.tensor([[scores, [0.99, 0.0]]]))
        return target_losses(
            Attack(method="camolo", objective=objective), found, torch.tensor([0]), 0.5, aims
        )

    assert loss(unmet).item() > 0.5 and loss(met).item() < 0.001
