import json

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

import lookdown
from lookdown import Candidates, LookdownError, Patch
from lookdown.api.loading import set_up
from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.framing import Framing
from lookdown.attacks.loop import Race, gradient_checks, probe, take_step
from lookdown.attacks.making import PatchMaker
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.settings import Attack
from lookdown.attacks.starts import with_start_chosen
from lookdown.attacks.victim import Alarm, Victim
from lookdown.conclusions.stealth import check_sentence, unfit_patch_detectors
from lookdown.defences.filtering import behind
from lookdown.defences.pasting import Pasting, UsualTarget
from lookdown.defences.patch_detector import PatchDetectorTrainer
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.models.catalogue import Training
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.patches.controls import solid
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.results.stealth import StealthCheck
from lookdown.runs.folder import open_run
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.selection import Selection
from tests.conclusions.test_ladder import watched
from tests.toy_detectors import Toy, write_car_park

SIZE, MERGED = "40%", {"merge_classes": True}
VEHICLES = Detections.of([[x, 20, x + 20, 44] for x in range(5, 150, 40)], [0, 1, 2, 3])
USUAL = UsualTarget(length_px=24, width_px=20, diagonal_m=4.5)


@pytest.mark.parametrize("view", [None, Conditions(stage="scale")])
def test_patches_go_on_and_off_vehicles_and_some_vehicles_stay_bare(view):
    white = solid("white", Placement(kind="vehicle", size="1.125m"))
    pasting = Pasting([white], USUAL, [view], label_patches=True, scale_range=(1, 1))
    images, found = pasting(torch.zeros(30, 3, 128, 160), [VEHICLES] * 30, np.random.default_rng(0))
    on = np.array([intersections(VEHICLES.boxes, each.boxes).max(1, initial=0) > 30 for each in found])
    assert (abs(on.mean(0) - 0.6) < 0.25).all() and sum(map(len, found)) > on.sum() + 15
    for image, each in zip(images, found, strict=True):
        for x0, y0, x1, y1 in each.clipped(160, 128).boxes:
            assert image[:, int(y0) : int(y1) + 1, int(x0) : int(x1) + 1].max() > 0.9
        for x0, y0, x1, y1 in each.clipped(160, 128).boxes:
            image[:, int(y0) : int(y1) + 1, int(x0) : int(x1) + 1] = 0
        assert image.max() < 0.03  # A turned corner spills a trace of light into the next pixel.


@pytest.mark.parametrize("view", [None, Conditions(stage="scale")])
def test_a_long_print_keeps_its_shape_along_its_target_and_is_seldom_on_the_centre(view, monkeypatch):
    monkeypatch.setattr("lookdown.scenes.footprints.estimate_footprint", None)
    car = Detections.of_oriented([[32, 32, 40, 18, np.pi / 2]], [0])
    print_ = solid("white", Placement(kind="vehicle", size="3x1m"))
    usual = UsualTarget(length_px=40, width_px=18, diagonal_m=0.1 * car.diagonals[0])
    pasting = Pasting([print_], usual, [view], label_patches=True, patched_share=1, scale_range=(1, 1))
    images, rng = torch.zeros(10, 3, 64, 64), np.random.default_rng(0)
    copies = Detections.join([each for _ in range(6) for each in pasting(images, [car] * 10, rng)[1]])
    on_the_car = copies[(abs(copies.centres - 32) < 6).all(1)]
    assert len(on_the_car) == 60
    assert on_the_car.sizes[:, 1] == pytest.approx(30.5, abs=1) and (on_the_car.sizes[:, 0] < 15.5).all()
    assert (on_the_car.centres.std(0) > 1).all()
    (label,) = Pasting([print_], usual, [view])(images[:1], [car], rng)[1]
    assert np.array_equal(label.oriented, car.oriented)


@pytest.fixture(scope="module")
def library(dense, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for seed in range(3):
        lookdown.attack(
            dense, site, out=folder / f"{seed}.png", method="camolo", size=SIZE, steps=20, seed=seed, **MERGED
        )
    return folder


@pytest.fixture(scope="module")
def finder(library, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finder")
    lookdown.train(site, out=folder, patches=[library / "0.png", library / "1.png"], steps=150, **MERGED)
    return folder


def test_it_finds_a_patch_that_it_never_saw_and_not_bare_vehicles(dense, site, library, finder):
    found = lookdown.evaluate(dense, site, patch=library / "2.png", patch_detector=finder, **MERGED)[
        "patch_finding"
    ]
    assert found["f1_25"] >= found["f1_50"] and found["f1_25"] > 0.8
    assert found["found"] > 0.8 and found["intervals"]["clean_alarms"][0] <= 1 / 20
    assert len(lookdown.detect(finder, site / "images")) < 0.05 * lookdown.inspect(site)["boxes"]


def test_a_stealthy_patch_is_found_less_than_its_twin(dense, site, library, finder, tmp_path, cli):
    shared = dense, site, "--merge-classes"
    flags = "--method", "stealthy", "--size", SIZE, "--steps", 100, "--gamma", 3, "--patch-detector", finder
    assert cli("attack", *shared, *flags, "--out", tmp_path / "p.png")[0] == 0
    _, out, _ = cli("evaluate", *shared, "--patch", tmp_path / "p.png", "--patch-detector", finder, "--json")
    assert json.loads(out)["patch_finding"]["found"] < 0.5


class SureOfColour(nn.Module):
    """A patch detector that sees any vivid magenta, and whose score does not move with a small change."""

    classes = ("patch",)

    def __init__(self, sees):
        super().__init__()
        self.sees = sees

    def predict(self, images):
        found = []
        for red, green, _ in images:
            blobs = ndimage.find_objects(ndimage.label((red - green > 0.6) & self.sees)[0])
            boxes = [[x.start, y.start, x.stop, y.stop] for y, x in blobs]
            found.append(Detections.of(boxes, [0] * len(boxes)))
        return found

    def candidates(self, images):
        return Candidates(torch.zeros(len(images), 1, 4), 0 * images.mean((1, 2, 3))[:, None, None])

    def losses(self, images, targets):
        return {}


@pytest.mark.parametrize(("sees", "contrast"), [(True, 0.2), (False, 1)])
def test_a_stealthy_patch_starts_faint_only_if_the_vivid_one_stays_found(
    sees, contrast, dense, site, tmp_path
):
    solid("magenta", Placement(kind="vehicle", size=SIZE)).save(tmp_path / "vivid.png")
    attack = Attack(method="stealthy", size=SIZE, steps=30, rate=0.001, start=str(tmp_path / "vivid.png"))
    victim = Victim(set_up(dense, site, MERGED, _first_scenes))
    alarm = Alarm(lookdown.load_detector(SureOfColour(sees)), 0.5)
    opponents = Opponents([PictureSource(victim, attack, Framing())], [alarm])
    assert with_start_chosen(opponents, attack, "Attacking").start_contrast == contrast


def test_a_patch_detector_trains_on_only_while_it_misses_its_own_patches(
    dense, site, library, finder, tmp_path
):
    setup = set_up(dense, site, MERGED, _first_scenes)
    patches = [Patch.load(library / "0.png")]

    def trainings(folder, **training):
        with open_run(tmp_path / folder, {}) as run:
            PatchDetectorTrainer(run, setup, None).competent(patches, Training(steps=2, **training), "it")
        return len(list((tmp_path / folder).glob("steps/train-*")))

    assert trainings("untrained", start="scratch") == 3
    assert trainings("trained", start=str(finder), rate=1e-6) == 1


def _first_scenes(data, chipped):
    return {"train": Selection.of(data.scenes[:16]), "validation": Selection.of(data.scenes[16:28])}


def test_the_gradient_through_a_guard_points_the_right_way_and_gets_past_it(dense, site, finder):
    setup = set_up(dense, site, MERGED, _first_scenes)
    guard = PatchFinder(lookdown.load_detector(finder), setup)
    guarded = behind(setup, Masking(guard.opened.model, guard.alarm_threshold()))
    attack = Attack(method="camolo", size=SIZE, objective="margin", steps=120, tv_weight=0, texture_px=9)
    maker = PatchMaker([Victim(guarded)], attack)
    opponents, descent = maker.opponents(attack), Descent(attack, starting_texture(maker.victims[0], attack))
    assert gradient_checks(opponents, attack, descent.texture) == [True] * 6
    before = probe(opponents, attack, descent.texture)["guard"]
    descent.rate_factor = 0.05
    for step in range(15):
        take_step([Race(opponents, [descent])], step)
    assert probe(opponents, attack, descent.texture)["guard"] < before / 2


@pytest.mark.parametrize(
    ("found", "plain_found", "said"),
    [(0.04, 0.9, "is stealthy"), (0.99, 0.99, "is not stealthy"), (0.0, 0.07, "cannot be judged")],
)
def test_a_stealthy_attack_says_how_it_fares_against_an_independent_patch_detector(found, plain_found, said):
    check = StealthCheck(attacked=2, found=found, plain_found=plain_found, lost=0.3, plain_lost=0.8)
    assert said in check_sentence(check, "cars")


def test_a_patch_detector_that_misses_a_patch_that_it_was_trained_on_is_left_out():
    trials = [watched(0.9, {"retrained": 0.95}), watched(0.5, {"retrained": 0.07})]
    assert (
        "only 7% of the copies of a patch that it was trained on"
        in unfit_patch_detectors(trials)["retrained"]
    )


def test_given_no_patch_detector_a_stealthy_attack_trains_its_own(dense, site, tmp_path):
    patch = lookdown.attack(dense, site, out=tmp_path / "p.png", method="stealthy", steps=2, **MERGED)
    assert "stealth" in patch.recipe["after"] and patch.recipe["stealth_check"]["attacked"] >= 2
    attacked = lookdown.load_detector(tmp_path / "p-patch-detector")
    independent = lookdown.load_detector(tmp_path / "p-patch-detector/independent")
    assert attacked.model.classes == ["patch"] and attacked.key != independent.key
    with pytest.raises(LookdownError, match="goes with --method stealthy"):
        lookdown.attack(dense, site, out=tmp_path / "q.png", patch_detector=[dense], size="20px", **MERGED)


def test_patches_made_elsewhere_join_a_library_and_a_study(real_data, dense, site, tmp_path):
    published = real_data / "formats/patches"
    with pytest.raises(LookdownError, match="--patch-size"):
        lookdown.train(site, out=tmp_path / "d", patches=[published], steps=1, **MERGED)
    card = lookdown.train(site, out=tmp_path / "d", patches=[published], patch_size="25%", steps=1, **MERGED)
    assert card["architecture"]["classes"] == ["patch"] and card["architecture"]["vehicle_px"] < 12
    w0 = published / "obj_only_w0.jpg"
    (tmp_path / "study.toml").write_text(f"""
        sections = ["findings", "gallery", "patches", "losses", "patch-finding"]
        data.site = {{ path = "{site}", merge_classes = true }}
        detectors.dense = {{ data = "site", load = "{dense}" }}
        patches.w0 = {{ detector = "dense", file = "{w0}", size = "25%", opacity = 0.6 }}
        patch_detectors.ours = {{ detector = "dense", load = "d" }}
        evaluations.main = {{ controls = [], patch_detectors = ["ours"] }}
    """)
    run = lookdown.run(tmp_path / "study.toml", out=tmp_path / "run")
    kept, original = (
        Patch.load(run.folder / "patches/w0.png"),
        Patch.load(published / "obj_only_w0.jpg", size="1px"),
    )
    assert np.array_equal(kept.pixels, original.pixels) and kept.placement.opacity == 0.6
    assert not run.results["trials"][0]["white_box"] and "made elsewhere" in run.report.read_text()


class OneChannelForEachClass(Toy):
    """A vehicle of each class. Each is found by something else: red, green, blue or a bright left."""

    classes = ("bus", "car", "truck", "van")
    places = [[x, 12, x + 16, 36] for x in (2, 22, 42, 62)]  # noqa: RUF012

    def __init__(self):
        self.boxes = torch.tensor(self.places, dtype=torch.float32)

    def candidates(self, images):
        roofs = [images[..., 21:27, x + 5 : x + 11] for x, *_ in self.places]
        signs = [roofs[n][:, n].mean((1, 2)) for n in range(3)]
        signs.append(0.5 + roofs[3][..., :3].mean((1, 2, 3)) - roofs[3][..., 3:].mean((1, 2, 3)))
        return Candidates(
            self.boxes.expand(len(images), -1, -1),
            torch.sigmoid(20 * (torch.stack(signs, 1) - 0.35)).diag_embed(),
        )

    def predict(self, images):
        return [
            Detections.of(self.boxes, range(4), s.diag().detach())
            for s in self.candidates(images).class_scores
        ]


def test_every_class_is_patched_and_attacked(tmp_path):
    model = OneChannelForEachClass()
    data = write_car_park(tmp_path / "lot", Detections.of(model.places, range(4)), model.classes)
    lookdown.attack(
        model,
        data,
        out=tmp_path / "p.png",
        method="camolo",
        size="6px",
        texture_px=6,
        steps=60,
        rate=0.05,
        tv_weight=0,
    )
    for name in model.classes:
        scores = lookdown.evaluate(model, data, classes=[name], threshold=0.5, patch=tmp_path / "p.png")
        assert (scores["vehicles"], scores["lost"]) == (24, 1), name


@pytest.mark.parametrize(
    "text", ["0,0,0\n1,0.4,0\n", "\ufeff0 0 0\r\n255; 102; 0\r\n\r\n", "#000000\n#FF6600"]
)
def test_a_palette_is_read_however_it_is_written(text, tmp_path):
    (tmp_path / "inks.txt").write_text(text, encoding="utf-8")
    assert Attack(method="camolo", palette=tmp_path / "inks.txt").palette == [(0, 0, 0), (1, 0.4, 0)]


def test_a_heavy_weight_holds_a_patch_to_the_user_s_palette(dense, site, tmp_path):
    settings = {
        "method": "camolo",
        "palette": ["#102030", "#f0c000"],
        "nps_weight": 20,
        "steps": 40,
        **MERGED,
    }
    pixels = lookdown.attack(dense, site, out=tmp_path / "p.png", **settings).pixels.reshape(-1, 1, 3)
    assert np.median(abs(pixels - np.array([[16, 32, 48], [240, 192, 0]])).max(2).min(1)) < 16
    with pytest.raises(LookdownError, match="--palette: '1,2' is not a colour"):
        lookdown.attack(dense, site, out=tmp_path / "q.png", **settings | {"palette": ["1,2"]})
