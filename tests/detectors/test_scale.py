"""Our small models on targets that are much smaller or larger than their layers suit."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn import functional

import lookdown
from lookdown import LookdownError
from lookdown.detectors.card import DetectorCard
from lookdown.detectors.exporting import export
from lookdown.detectors.models.catalogue import Architecture, Training, architecture_for
from lookdown.detectors.opening import open_detector
from lookdown.detectors.storage import save_detector
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import assert_agree
from tests.detectors.stand_ins import CPU, untrained
from tests.foreign_models import pictures
from tests.miniatures import scene, write_coco

MODELS = ["dense", "faster-rcnn-lite"]


def sized_for(diagonal_px, model="dense"):
    side = diagonal_px / 2**0.5
    training = Training(model=model, start="scratch")
    return architecture_for(training, ["car"], [scene("a", [[0, 0, side, side]], size=(900, 900))])


def stored(folder, layout):
    save_detector(folder, untrained(layout), layout, threshold=0.3, training={})
    return folder


@pytest.mark.parametrize(
    ("diagonal_px", "scale", "crop_px"),
    [(9, 4, 16), (19, 2, 32), (28, 1, 48), (38.5, 1, 64), (56, 1, 96), (60, 1 / 2, 96), (105, 1 / 3, 192)],
)
def test_the_scale_brings_targets_near_one_size(diagonal_px, scale, crop_px):
    layout = sized_for(diagonal_px)
    assert (layout.scale, layout.crop_px) == (scale, crop_px)


def test_a_model_at_the_imagerys_own_scale_is_written_as_it_was_before_scales():
    written = sized_for(38.5).model_dump()
    assert list(written) == ["model", "classes", "trunk", "vehicle_px", "crop_px", "width", "anchors"]
    assert Architecture(**written).scale == 1


def test_a_patch_detector_is_not_shrunk_until_its_patches_vanish():
    large = sized_for(150)
    assert [large.for_patches(diagonal_px).scale for diagonal_px in (8, 30, 60)] == [1, 1 / 2, 1 / 4]
    assert sized_for(19).for_patches(5).scale == 2


@pytest.mark.parametrize("model", MODELS)
def test_a_shrinking_model_answers_in_the_images_pixels(model):
    plain_layout = sized_for(36, model)
    plain = untrained(plain_layout).requires_grad_(False)
    shrinking = plain_layout.model_copy(update={"scale": 1 / 3, "vehicle_px": 108}).build()
    shrinking.requires_grad_(False).load_state_dict(plain.state_dict())
    small = pictures(1, 64, 80)
    (ours,) = shrinking.predict(functional.interpolate(small, scale_factor=3.0))
    # Faster R-CNN rounds its anchors to the image's pixels, so its boxes are not quite the same.
    expected = plain.predict(small)[0].scaled(3, 3)[:5]
    misses = np.abs(expected.boxes[:, None] - ours.boxes).max(2).min(1)
    assert np.median(misses) < (0.01 if model == "dense" else 3)


@pytest.mark.parametrize("diagonal_px", [19, 105])
def test_a_window_on_the_grid_is_scored_as_in_the_whole_image(diagonal_px):
    model = untrained(sized_for(diagonal_px)).requires_grad_(False)
    grid_px, context_px = model.traits.grid_px, model.traits.context_px
    image = pictures(1, 64, grid_px + 3 * context_px + 1)

    def scores_beyond(x, picture):
        outputs = model(picture)
        return outputs.objectness[0, model.cell_centres(outputs.shape, CPU)[:, 0] >= x]

    whole = scores_beyond(grid_px + context_px, image)
    assert torch.allclose(scores_beyond(context_px, image[..., grid_px:]), whole, atol=1e-4)


@pytest.mark.parametrize(("model", "diagonal_px"), [("dense", 19), ("dense", 105), ("faster-rcnn-lite", 105)])
def test_the_scale_is_stored_and_exported(model, diagonal_px, tmp_path):
    opened = open_detector(stored(tmp_path / "model", sized_for(diagonal_px, model)), CPU)
    (path,) = export(opened, tmp_path / "out", pictures(1, 96, 96))
    images = pictures(1, 130, 203)
    found = onnxruntime.InferenceSession(path).run(None, {"images": images.numpy()})
    assert_agree(Detections.of(*found), opened(images)[0])


def test_a_scale_that_cannot_be_worked_at_is_refused(tmp_path):
    path = stored(tmp_path, sized_for(105)) / "detector.json"
    card = json.loads(path.read_text())
    card["architecture"]["scale"] = 0.7
    path.write_text(json.dumps(card))
    with pytest.raises(LookdownError, match=r"architecture\.scale"):
        lookdown.load_detector(tmp_path)


def test_a_model_learns_tiny_targets_and_keeps_its_scale_when_fine_tuned(site, tmp_path):
    data = desert_dataset(60, side_px=64, gsd_m=0.4, seed=1)
    coarse = write_coco(tmp_path / "coarse", data.scenes, data.classes)
    lookdown.train(coarse, out=tmp_path / "a", start="scratch", steps=120, batch=18, merge_classes=True)
    assert lookdown.evaluate(tmp_path / "a", coarse, merge_classes=True)["map50"] > 0.5
    lookdown.train(site, out=tmp_path / "b", start=tmp_path / "a", steps=1, merge_classes=True)
    assert [DetectorCard.read(tmp_path / name).architecture.scale for name in "ab"] == [2, 2]
