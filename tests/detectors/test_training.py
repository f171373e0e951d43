import json

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.models import detection

import lookdown
from lookdown import LookdownError
from lookdown.detectors.card import DetectorCard
from lookdown.detectors.crops import Crops
from lookdown.detectors.models.box_bias import edge_residuals
from lookdown.detectors.models.catalogue import Training, architecture_for
from lookdown.detectors.models.recipes import recipe_for
from lookdown.detectors.models.starting import starting_model
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import split
from tests.miniatures import scene, write_coco

BRIEF = {"start": "scratch", "steps": 8, "batch": 2}


@pytest.mark.parametrize("model", ["dense", "lite"])
def test_a_trained_model_finds_vehicles_in_held_out_scenes(model, request, site):
    folder = request.getfixturevalue(model)
    scores = lookdown.evaluate(folder, site, merge_classes=True)
    assert scores["map50"] > 0.6
    assert scores["threshold"] == DetectorCard.read(folder).threshold


def test_checkpoint_and_threshold_are_chosen_without_the_test_scenes(dense, site):
    training = DetectorCard.read(dense).as_json()["training"]
    parts = split(lookdown.load_data(site, group_by=".+"))
    assert Selection.of(parts.test).count_within(training["seen"]) == 0
    assert Selection.of(parts.validation).count_within(training["seen"]) == len(parts.validation)
    assert training["chosen_step"] == max(training["curve"], key=lambda point: point["map"])["step"]


@pytest.mark.parametrize("model", ["dense", "faster-rcnn-lite"])
def test_a_stopped_training_resumes_to_the_same_weights(model, site, tmp_path, interrupt):
    unbroken = lookdown.train(site, out=tmp_path / "a", model=model, **BRIEF)
    interrupt(5)
    with pytest.raises(KeyboardInterrupt):
        lookdown.train(site, out=tmp_path / "b", model=model, **BRIEF)
    assert list((tmp_path / "b").glob(".*.checkpoint"))
    assert lookdown.train(site, out=tmp_path / "b", model=model, **BRIEF) == unbroken
    assert not list((tmp_path / "b").glob(".*.checkpoint"))


def test_another_detector_is_not_overwritten_unless_asked(site, tmp_path):
    first = lookdown.train(site, out=tmp_path, **BRIEF)
    assert lookdown.train(site, out=tmp_path, **BRIEF) == first
    with pytest.raises(LookdownError, match="--overwrite"):
        lookdown.train(site, out=tmp_path, seed=1, **BRIEF)
    assert (
        lookdown.train(site, out=tmp_path, seed=1, overwrite=True, **BRIEF)["weights_key"]
        != first["weights_key"]
    )


def test_fine_tuning_starts_from_the_given_detector(dense, site, tmp_path):
    card = lookdown.train(site, out=tmp_path, start=dense, steps=2, rate=1e-5, merge_classes=True)
    assert card["training"]["curve"][-1]["map"] > 0.2


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "detector.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(LookdownError, match="format version 2"):
        lookdown.load_detector(tmp_path)


def test_faster_rcnn_follows_the_papers_recipe():
    large = [scene("a", [[0, 0, 20, 20]], size=(1536, 1024))] * 10
    training = Training(model="faster-rcnn")
    recipe = recipe_for(training, architecture_for(training, ["car"], large), large)
    assert (recipe.optimiser, recipe.batch, recipe.crop_px, recipe.weight_decay) == ("sgd", 6, 512, 0.0005)
    assert (recipe.steps, recipe.validations) == (200, 20)
    assert [recipe.rate_at(step) for step in (29, 30, 199)] == pytest.approx([0.002, 0.0002, 0.0002])


def test_faster_rcnn_starts_from_a_coco_file_with_a_new_predictor_and_tunes_everything(tmp_path):
    state = detection.fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict()
    # As the published file names them.
    old = {name.replace("rpn.head.conv.0.0.", "rpn.head.conv."): value for name, value in state.items()}
    torch.save(old, tmp_path / "coco.pth")
    training = Training(model="faster-rcnn", start=str(tmp_path / "coco.pth"))
    model = starting_model(architecture_for(training, ["car"], [scene("a", [[0, 0, 9, 9]])]), training).model
    differing = {name for name, value in model.state_dict().items() if not torch.equal(value, state[name])}
    assert {name.split(".")[1] for name in differing} == {"box_predictor"}
    assert all(weight.requires_grad for weight in model.parameters())


def test_boxes_follow_their_targets_through_augmentation():
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[90:102, 140:170] = 255
    one = Scene(1, "a", "a", ArrayRaster(pixels), Detections.of([[140, 90, 170, 102]], [0]))
    images, targets = Crops([one], 96, augment=True).batch(41, np.random.default_rng(0))
    checked = 0
    for image, target in zip(images, targets, strict=True):
        if len(target):
            y, x = np.nonzero((image[0] > image[0].max() / 2).numpy())
            assert target.boxes[0] == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=1.1)
            checked += 1
    assert checked > 20


def test_boxes_lie_on_their_targets_in_a_mosaic():
    one = scene("a", [[140, 90, 170, 102]], size=(300, 200))
    images, targets = Crops([one], 64, augment=True).batch(18, np.random.default_rng(0))
    assert images.shape == (2, 3, 192, 192) and sum(map(len, targets)) > 9
    for image, target in zip(images, targets, strict=True):
        x, y = target.centres.astype(int).T
        assert (image[0, y, x] > 1.5 * image[0].median()).all()


@pytest.mark.parametrize("labelled", ["oriented", "upright"])
def test_oriented_boxes_follow_their_targets_through_flips_and_mosaics(labelled):
    truth = Detections.of_oriented([[150, 100, 40, 14, 0.5]], [0])
    picture = Image.new("RGB", (300, 200))
    ImageDraw.Draw(picture).polygon((truth.corners[0] - 0.5).ravel().tolist(), "white")
    one = Scene(
        1, "a", "a", ArrayRaster(np.array(picture)), truth if labelled == "oriented" else truth.upright()
    )
    images, targets = Crops([one], 200, augment=True, oriented=True).batch(36, np.random.default_rng(0))
    angles = set()
    for image, target in zip(images, targets, strict=True):
        for x, y, length, _, angle in target.oriented:
            # Near both ends of the long axis, which lie on the target only if the angle is right.
            ends = np.array([x, y]) + np.outer([-0.35, 0.35], [np.cos(angle), np.sin(angle)]) * length
            assert (image[0, *ends.astype(int).T[::-1]] > image[0].max() / 2).all()
            angles.add(round(angle % np.pi, 1))
    assert len(angles) == 4


def test_a_card_names_the_start_without_its_path(site, dense, tmp_path):
    card = lookdown.train(site, out=tmp_path, start=dense, steps=1, merge_classes=True)
    assert card["training"]["start"] == dense.name
    assert str(dense.parent) not in (tmp_path / "detector.json").read_text()


def test_a_steady_offset_in_the_labels_is_measured():
    truth = [[x, 10, x + 20, 30] for x in range(0, 1200, 30)]
    found = Detections.of(truth, [0] * 40).shifted(1, -0.5)
    assert edge_residuals([scene("a", truth)], [found]).tolist() == [-1, 0.5, -1, 0.5]
    assert not edge_residuals([scene("a", truth)], [found[:5]]).any()


def test_faster_rcnn_takes_a_step_from_an_imagenet_trunk_and_is_stored(tmp_path):
    data = desert_dataset(12, side_px=96, gsd_m=0.25)
    folder = write_coco(tmp_path / "data", data.scenes[::4], data.classes)
    card = lookdown.train(
        folder, out=tmp_path / "m", model="faster-rcnn", start="timm:resnet50.a1_in1k", steps=1, batch=1
    )
    assert 0 < card["training"]["curve"][0]["loss"] < 50
    traits = lookdown.load_detector(tmp_path / "m").traits
    assert (traits.tile_px, traits.input_px) == (96, card["architecture"]["input_px"])
    assert traits.input_px < 256


def test_faster_rcnn_sees_a_mosaics_targets_at_the_size_that_it_sees_a_chips():
    scenes = [scene("a", [[0, 0, 27, 27]], size=(128, 128))]
    training = Training(model="faster-rcnn", start="timm:resnet50.a1_in1k")
    architecture = architecture_for(training, ["car"], scenes)
    recipe = recipe_for(training, architecture, scenes)
    assert (architecture.input_px, recipe.optimiser, recipe.crop_px) == (160, "adamw", 65)
    model, inner_sides = starting_model(architecture, training), []
    model.model.transform.register_forward_hook(lambda _, __, out: inner_sides.append(out[0].image_sizes[0]))
    with torch.no_grad():
        model.train().losses(torch.rand(1, 3, 64, 64), [scenes[0].truth])
        model.eval().features(torch.rand(1, 3, 128, 128))
    assert inner_sides == [(80, 80), (160, 160)]


def test_crops_keep_their_way_up_once_flips_are_off():
    crops = Crops([scene("a", [[140, 90, 170, 102]], size=(300, 200))], 96, augment=True, mosaic=False)
    crops.flips = False
    widths, heights = Detections.join(crops.batch(20, np.random.default_rng(0))[1]).sizes.T
    assert (widths > heights).all()
