import copy

import numpy as np
import pytest
import torch

import lookdown
from lookdown import LookdownError
from lookdown.detectors.crops import Crops
from lookdown.detectors.defended.detector import Defended
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.training import fit
from lookdown.detectors.tuning import tunable_copy
from lookdown.runs.checkpoints import Checkpoint
from tests.detectors.stand_ins import CPU, MagentaFinder, stored_model
from tests.foreign_models import DIFFERENTIABLE
from tests.miniatures import scene
from tests.torchvision_models import tiny

SCENES = [scene("a", [[20, 20, 36, 30], [60, 50, 70, 66]], size=(96, 96))]
KINDS = {
    "dense": stored_model,
    "yolt": lambda folder: stored_model(folder, "yolt"),
    "faster-rcnn": lambda _: tiny("faster-rcnn"),
    "retinanet": lambda _: tiny("retinanet"),
    **{
        name: DIFFERENTIABLE[name]
        for name in ("yolov8", "yolo11-obb", "ultralytics-rt-detr", "darknet-region")
    },
}


def _changed(model, before):
    return {name for name, value in model.state_dict().items() if not torch.equal(value, before[name])}


@pytest.mark.parametrize("kind", KINDS)
def test_the_copy_is_trained_and_the_original_is_not(kind, tmp_path):
    opened = lookdown.load_detector(KINDS[kind](tmp_path), device="cpu")
    before, tunable = copy.deepcopy(opened.model.state_dict()), tunable_copy(opened)
    flags = [weight.requires_grad for weight in opened.model.parameters()]
    fit(tunable.model, SCENES, SCENES, tunable.recipe(SCENES, 2), 0, CPU, Checkpoint(None))
    changed = _changed(tunable.model, before)
    assert len(changed) > len(flags) / 2
    assert not any("running_mean" in name for name in changed)
    assert not _changed(opened.model, before) and not opened.model.training
    assert flags == [weight.requires_grad for weight in opened.model.parameters()]


@pytest.mark.parametrize("size", [(96, 96), (150, 120), (400, 100)])
@pytest.mark.parametrize("kind", ["retinanet", "yolov8"])
def test_training_images_are_scaled_as_deployed_ones_are(kind, size, tmp_path):
    tunable = tunable_copy(lookdown.load_detector(KINDS[kind](tmp_path), device="cpu"))
    scenes = [scene("a", [[20, 20, 44, 34]], size=size)]
    recipe = tunable.recipe(scenes, 10)
    crops = Crops(scenes, recipe.crop_px, recipe.augment, recipe.mosaic)
    images, _ = crops.batch(recipe.batch, np.random.default_rng(0))

    def gain(batch):
        if kind == "yolov8":
            return tunable.model.fit(batch).content[1] / batch.shape[3]
        return tunable.model.model.transform(list(batch))[0].image_sizes[0][1] / batch.shape[3]

    assert gain(images) == pytest.approx(gain(torch.zeros(1, 3, *size[::-1])), rel=0.02)


def test_tiles_set_the_scale_where_scenes_are_tiled(tmp_path):
    tunable = tunable_copy(lookdown.load_detector(KINDS["yolov8"](tmp_path), device="cpu"))
    recipe = tunable.recipe([scene("a", [[20, 20, 44, 34]], size=(900, 600))], 10, tile_px=300)
    assert (recipe.crop_px, recipe.mosaic) == (100, True)


@pytest.mark.parametrize(("length_px", "crop_px"), [(30, 100), (60, 150), (120, 300)])
def test_each_crop_of_a_mosaic_has_room_for_a_target(length_px, crop_px, tmp_path):
    tunable = tunable_copy(lookdown.load_detector(KINDS["yolov8"](tmp_path), device="cpu"))
    scenes = [scene("a", [[20, 20, 20 + length_px, 34]], size=(300, 300))]
    recipe = tunable.recipe(scenes, 10)
    crops = Crops(scenes, recipe.crop_px, recipe.augment, recipe.mosaic)
    assert recipe.crop_px == crop_px
    assert crops.batch(recipe.batch, np.random.default_rng(0))[0].shape == (3, 3, 300, 300)


def test_only_what_lies_behind_a_filter_is_tuned():
    base = lookdown.load_detector(tiny("retinanet"), device="cpu").model
    model = tunable_copy(OpenDetector("guarded", Defended(base, Masking(MagentaFinder(), 0.5)), CPU)).model
    assert all(weight.requires_grad for weight in model.base.parameters())
    assert not any(weight.requires_grad for weight in model.filter.parameters())
    assert model.train().base.training and not model.filter.patch_detector.training


def test_any_other_detector_is_pointed_to_the_guard():
    with pytest.raises(LookdownError, match="--defence guard"):
        tunable_copy(lookdown.load_detector(MagentaFinder()))
