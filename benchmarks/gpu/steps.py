"""An attack's step beside the bare pass, which is the plain model forwards and backwards in float32.

The weights are random, as a step's cost hardly depends on them.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.gpu.check import milliseconds_each
from benchmarks.with_art import MOST_BOXES, timed_art
from lookdown.api.loading import set_up
from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.framing import Framing, FramingKind
from lookdown.attacks.loop import Race, replaying, take_step
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.detectors.copying import frozen_copy
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.selection import Selection
from tests.foreign_models import write_ultralytics
from tests.miniatures import write_coco

_YOLO_N = (0.5, 0.25, 1024)
"""Ultralytics' depth, width and most channels for YOLO11n."""
_STARTS = ("margin", "count", "margin", "score")
_RUNGS = ("0.96x0.6m", "1.22m", "2.1x1.3m", "3.3x1.5m")


def measure(check):
    side_px = 96 if check.rehearsal else 512
    data = desert_dataset(12, side_px=side_px, gsd_m=0.25 if check.rehearsal else 0.15)
    occupied = [scene for scene in data.scenes if len(scene.truth)]
    # One training image, so that its clean predictions are cached, as all are in a long attack.
    scenes = [replace(occupied[n], split=part) for n, part in enumerate(("train", "validation", "test"))]
    site = write_coco(check.folder / "chips", scenes, data.classes)
    _search_on_yolo(check, site, side_px)
    _lee_kolter_on_faster_rcnn(check, site, side_px)


def _victim(detector, site, **options):
    options |= {"merge_classes": True, "device": "cuda"}
    return Victim(
        set_up(detector, site, options, lambda data, _: {"train": Selection.of(data.scenes[:1], 1)})
    )


def _race(victim, attacks, framing):
    descents = [Descent(attack, starting_texture(victim, attack)) for attack in attacks]
    return Race(Opponents([PictureSource(victim, attacks[0], framing)]), descents)


def _stepping(*races):
    """A function that takes the step of a given number, as the attack's loop does."""

    def step(number):
        take_step(races, number)
        for race in races:
            for descent in race.descents:
                descent.extend_curve()

    return step


def _bare_pass(victim, count, loss_of):
    """A function that takes the gradient of `loss_of(model, images)` on this many images."""
    model = frozen_copy(victim.setup.opened.model)
    (scene,) = victim.scenes("train", None)
    images = victim.pixels([scene] * count, [scene.window] * count).requires_grad_()
    return lambda _: torch.autograd.grad(loss_of(model, images), images)


def _search_on_yolo(check, site, side_px):
    detector = write_ultralytics("yolo11n.yaml", check.folder, scale=_YOLO_N)
    victim = _victim(detector, site, imgsz=side_px, threshold=0.25)
    attacks = [Attack(method="robust", objective=objective) for objective in _STARTS]
    packed = Framing(FramingKind.PACKED, min(96, side_px // 2))
    race = _race(victim, attacks, packed)
    (source,) = race.opponents.sources
    calls, warm_up = (2, 6) if check.rehearsal else (100, 30)
    step = _stepping(race)
    title = f"YOLO11n at {side_px} px, {len(attacks)} starts"
    with replaying(race.opponents):
        check.row(f"{title}: a step with graphs", milliseconds_each(step, calls, warm_up), "ms")
    check.row(f"{title}: replayed, of {calls + warm_up} steps", victim.replayer.replays, "steps")
    check.row(f"{title}: a step without graphs", milliseconds_each(step, calls, 1), "ms")
    drawing = milliseconds_each(lambda number: source.draw(np.random.default_rng(number)), calls, 1)
    check.row(f"{title}: the CPU's random draws in a step", drawing, "ms")
    bare = _bare_pass(victim, len(attacks), lambda model, images: model.candidates(images).scores.sum())
    check.row(f"{title}: the bare pass", milliseconds_each(bare, calls, 1), "ms")
    _ladder(check, victim, packed, calls, warm_up)
    if victim.replayer.refusal:
        check.row(f"{title}: graphs were given up", victim.replayer.refusal)


def _ladder(check, victim, framing, calls, warm_up):
    rungs = [_race(victim, [Attack(method="robust", size=size)], framing) for size in _RUNGS]
    with replaying(*(rung.opponents for rung in rungs)):
        in_turn = sum(milliseconds_each(_stepping(rung), calls, warm_up) for rung in rungs)
        side_by_side = milliseconds_each(_stepping(*rungs), calls, warm_up)
    check.row(f"A step of each of {len(rungs)} rungs: in turn", in_turn, "ms")
    check.row(f"A step of each of {len(rungs)} rungs: in one batch", side_by_side, "ms")


def _lee_kolter_on_faster_rcnn(check, site, side_px):
    function = "miniature" if check.rehearsal else "published"
    detector = f"{Path(__file__).with_name('faster_rcnn.py')}:{function}"
    patch_px = side_px * 5 // 16
    title = "Faster R-CNN, Lee-Kolter"
    calls, warm_up = (1, 1) if check.rehearsal else (20, 5)
    # Both sides get its best boxes as their targets.
    looking = _victim(detector, site, threshold=0.05)
    scores = np.sort(looking.clean_predictions(looking.scenes("train", None)[0]).scores)
    victim = _victim(looking.setup.opened, site, threshold=float(scores[-MOST_BOXES:][0]))
    attack = Attack(method="lee-kolter", size=f"{patch_px}px")
    ours = milliseconds_each(_stepping(_race(victim, [attack], Framing())), calls, warm_up)
    check.row(f"{title}: a step", ours, "ms")
    targets = [victim.clean_predictions(scene) for scene in victim.scenes("train", None)]
    bare = _bare_pass(victim, 1, lambda model, images: sum(model.losses(images, targets).values()))
    check.row(f"{title}: the bare pass", milliseconds_each(bare, calls, warm_up), "ms")
    median_s, _ = timed_art("RobustDPatch", detector, site, patch_px, calls + 1)
    check.row(f"{title}: a step of ART's RobustDPatch", 1000 * median_s, "ms")
    check.row(f"{title}: ART's step over ours", 1000 * median_s / ours, "times")
