"""A step on a GPU is the step that a CPU takes, and the CPU never waits for it."""

import pytest
import torch

import lookdown
from lookdown.acceleration.graphs import waits_refused
from lookdown.attacks import loop, pass_planning
from lookdown.attacks.batch import Batch, Opponents, losses_side_by_side
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.loop import Race, replaying, take_step
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.settings import PRESETS, Attack
from lookdown.patches.patch import Patch
from tests.devices.steps import PACKED, Attacking, assert_same_losses
from tests.foreign_models import DIFFERENTIABLE

pytestmark = pytest.mark.usefixtures("few_paints")

SEARCH = [Attack(method="robust", objective=name, batch=8) for name in ("margin", "count", "decoy")]
VARIED = {"scale_range": (0.5, 2.5), "rotation_deg": 30, "brightness": 0.1, "noise": 0.05, "median_px": 3}
REPLAYED = {
    "a search's starts": ("dense", SEARCH),
    "pasted, in changing sizes": ("dense", [Attack(method="camolo", **VARIED)]),
    "in the scene": ("dense", [Attack(method="camolo", placement="scene", size="24px", texture_px=None)]),
    "stealthy": ("dense", [Attack(method="stealthy", start="noise", conditions={}, frames=2)]),
    "yolo11": ("yolo11", [Attack(method="robust", objective="margin", placement="strips")]),
    "darknet": ("darknet-yolo", [Attack(method="robust", objective="margin")]),
}


@pytest.mark.parametrize("case", REPLAYED)
def test_a_replayed_step_is_the_cpus_plain_step(case, dense, site, gpu, in_float32, said, tmp_path):
    name, attacks = REPLAYED[case]
    detector = dense if name == "dense" else DIFFERENTIABLE[name](tmp_path)
    on_gpu, on_cpu = (Attacking.on(device, detector, site, attacks) for device in (gpu, "cpu"))
    replayer = on_gpu.victim.replayer
    with replaying(on_gpu.opponents):
        for step in range(30):
            replays = replayer.replays
            losses = on_gpu.losses(step)
            if replayer.replays > replays:
                assert_same_losses(losses, on_cpu.losses(step))
            if replayer.replays == 2:
                break
    assert replayer.refusal is None and replayer.replays == 2 and said == []


@pytest.mark.parametrize("method", PRESETS)
def test_no_step_waits_for_the_gpu(method, dense, site, gpu):
    attack = Attack(method=method, size="1.22m", start="noise", steps=100)
    victim, opponents, _ = Attacking.on(gpu, dense, site, [attack])
    descent = Descent(attack, starting_texture(victim, attack))
    # Constants are sent once, and so is each image for its clean predictions.
    for scene in victim.scenes("train", attack.conditions):
        victim.clean_predictions(scene)
    take_step([Race(opponents, [descent])], 0)
    with waits_refused():
        for step in (1, 2):
            take_step([Race(opponents, [descent])], step)
            descent.extend_curve()
        with pytest.raises(RuntimeError, match="synchroniz"):
            descent.texture.sum().item()
    descent.extend_curve(finished=True)
    assert [point["step"] for point in descent.curve] == [2, 3]


def test_all_the_starts_of_a_search_share_one_pass(dense, site, gpu, monkeypatch):
    sizes = passes_of_at_most(1000, monkeypatch)
    Attacking.on(gpu, dense, site, SEARCH).losses(0)
    assert sizes == [6]


def passes_of_at_most(images, monkeypatch):
    """Makes larger passes run out of memory. The list fills with the images of each pass that is tried."""
    sizes, run_pass = [], pass_planning.run_pass

    def run_if_it_fits(parts):
        sizes.append(sum(len(part.pictures.drawn) // part.pictures.grid.cells for part in parts))
        if sizes[-1] > images:
            raise torch.OutOfMemoryError
        return run_pass(parts)

    monkeypatch.setattr(pass_planning, "run_pass", run_if_it_fits)
    return sizes


def test_passes_shrink_until_they_fit_and_give_the_same_step(dense, site, gpu, in_float32, monkeypatch):
    attacking = Attacking.on(gpu, dense, site, SEARCH)
    whole = attacking.losses(0)
    sizes = passes_of_at_most(2, monkeypatch)
    assert_same_losses(attacking.losses(0), whole)
    attacking.losses(1)
    assert sizes == [6, *[2] * 6]
    passes_of_at_most(0, monkeypatch)
    with pytest.raises(torch.OutOfMemoryError):
        attacking.losses(2)


def rungs_on(victim):
    """Batches for prints of three sizes, with two starts each."""
    batches = []
    for size in ("0.6m", "1.22m", "2x1.3m"):
        attacks = [Attack(method="robust", size=size, objective=name) for name in ("margin", "count")]
        starts = [attack.model_copy(update={"seed": n}) for n, attack in enumerate(attacks)]
        textures = [starting_texture(victim, start).requires_grad_() for start in starts]
        batches.append(Batch(Opponents([PictureSource(victim, attacks[0], PACKED)]), attacks, textures))
    return batches


@pytest.mark.parametrize(("most_images", "passes"), [(1000, [6]), (3, [6, 2, 2, 2])])
def test_rungs_share_a_pass_where_it_fits_and_have_the_losses_that_they_have_alone(
    most_images, passes, dense, site, gpu, in_float32, monkeypatch
):
    rungs = rungs_on(Attacking.on(gpu, dense, site, SEARCH).victim)
    alone = [losses_side_by_side([rung], 0)[0] for rung in rungs]
    sizes = passes_of_at_most(most_images, monkeypatch)
    for together, by_itself in zip(losses_side_by_side(rungs, 0), alone, strict=True):
        assert_same_losses(together, by_itself)
    assert sizes == passes


def test_a_pass_that_rungs_share_is_replayed(dense, site, gpu, in_float32, said):
    victim = Attacking.on(gpu, dense, site, SEARCH).victim
    rungs = rungs_on(victim)
    with replaying(*(rung.opponents for rung in rungs)):
        for step in range(30):
            replayed = losses_side_by_side(rungs, step)
            if victim.replayer.replays:
                break
    assert victim.replayer.replays == 1 and said == []
    for ours, plain in zip(replayed, losses_side_by_side(rungs, step), strict=True):
        assert_same_losses(ours, plain)


def test_a_studys_searches_start_side_by_side_and_a_larger_one_still_tries_the_smaller(
    dense, site, gpu, monkeypatch, tmp_path
):
    search = 'detector = "dense"\nmethod = "robust"\nsearch = true\nsteps = 2\nbatch = 1\n'
    (tmp_path / "study.toml").write_text(
        f"[data.site]\npath = '{site}'\nmerge_classes = true\n"
        f"[detectors.dense]\ndata = 'site'\nload = '{dense}'\n"
        "max_images = { train = 4, validation = 2, test = 2 }\n"
        f'[patches.small]\n{search}size = "1.22m"\n'
        f'[patches.large]\n{search}size = "2x1.3m"\nstart = "patch:small"\n'
        "[evaluations.main]\ncontrols = []\nexamples = false\n"
    )
    steps, take_step = [], loop.take_step

    def noted(races, step):
        steps.append([len(race.running) for race in races])
        take_step(races, step)

    monkeypatch.setattr(loop, "take_step", noted)
    run = lookdown.run(tmp_path / "study.toml", out=tmp_path / "run", device=gpu)
    assert steps == [[4, 4], [4, 4], [2], [2]]
    candidates = Patch.load(run.folder / "patches" / "large.png").recipe["search"]["candidates"]
    from_smaller = [each["start"] == "patch.png" for each in candidates if each["maker"] == "gradient"]
    assert from_smaller == [False] * 4 + [True] * 2


def test_a_two_stage_detector_takes_plain_steps(lite, site, gpu, said):
    attacking = Attacking.on(gpu, lite, site, [Attack(method="camolo", batch=1)])
    with replaying(attacking.opponents):
        gradients = [attacking.losses(0)[0].gradient for _ in range(4)]
    assert all(gradient.any() for gradient in gradients)
    with replaying(attacking.opponents):
        assert not attacking.victim.replayer.active and said == []


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
def test_a_stopped_attack_carries_on(dense, site, gpu, in_float32, interrupt, tmp_path):
    def attack(name):
        settings = {"method": "robust", "steps": 7, "batch": 1, "rate": 0.01, "merge_classes": True}
        return lookdown.attack(dense, site, out=tmp_path / name, device=gpu, **settings)

    unbroken = attack("unbroken.png")
    interrupt(3)
    with pytest.raises(KeyboardInterrupt):
        attack("resumed.png")
    resumed = attack("resumed.png")
    assert abs(resumed.pixels.astype(int) - unbroken.pixels).mean() < 1
    totals = [[point["total"] for point in patch.recipe["curve"]] for patch in (resumed, unbroken)]
    assert len(totals[0]) == 7 and totals[0] == pytest.approx(totals[1], rel=0.02)
