import shutil
from pathlib import Path

import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import to_tensor

from lookdown.detectors.adapters import huggingface
from lookdown.detectors.protocols import SCORE_FLOOR
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import (
    SIZES,
    TARGETS,
    as_array,
    assert_agree,
    assert_differentiable,
)
from tests.foreign_models import CLASSES, SIDE, pictures, write_hugging_face

FAMILIES = ["detr", "rt-detr", "rt-detr-v2", "yolos"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hf")
    return {family: Path(write_hugging_face(family, folder).removeprefix("hf:")) for family in FAMILIES}


@pytest.fixture
def spare(folders, tmp_path):
    return shutil.copytree(folders["yolos"], tmp_path / "spare")


def library(source):
    model = transformers.AutoModelForObjectDetection.from_pretrained(source)
    return model, transformers.AutoImageProcessor.from_pretrained(source)


@torch.no_grad()
def library_predict(model, processor, image, extent=None):
    outputs = model(**processor(Image.fromarray(as_array(image)), return_tensors="pt"))
    (found,) = processor.post_process_object_detection(outputs, SCORE_FLOOR, [extent or image.shape[1:]])
    return Detections.of(*(found[key].numpy() for key in ("boxes", "labels", "scores")))


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_transformers(folders, family):
    detector, oracle = huggingface.load(folders[family]), library(folders[family])
    assert (detector.classes, detector.traits.input_px, detector.traits.unnamed) == (CLASSES, SIDE, False)
    for size in SIZES:
        images = pictures(2, *size)
        for image, ours in zip(images, detector.predict(images), strict=True):
            assert_agree(ours, library_predict(*oracle, image), at_least=5)


@torch.no_grad()
def test_agrees_on_the_real_detr(real_data):
    photo = to_tensor(Image.open(real_data / "aerial-cars" / "DJI_0005-0018.jpg"))
    detector, image = huggingface.load("facebook/detr-resnet-50"), photo[None, :, 200:500, 300:1100]
    assert_agree(detector.predict(image)[0], library_predict(*library("facebook/detr-resnet-50"), image[0]))
    assert detector.classes[3] == "car" and "N/A" not in detector.classes
    assert len(set(detector.classes)) == 91 and not detector.traits.unnamed


@pytest.mark.parametrize("family", FAMILIES)
def test_float_input_matches_the_image_processor(folders, family):
    detector, images = huggingface.load(folders[family]), pictures(1, 70, 131)
    theirs = detector.processor(Image.fromarray(as_array(images[0])), return_tensors="pt")["pixel_values"]
    one_level = 1 / 255 / 0.224
    torch.testing.assert_close(
        detector.prepare(images)[0]["pixel_values"], theirs, rtol=0, atol=1.1 * one_level
    )


def test_boxes_of_a_padded_model_are_fractions_of_the_padded_image(folders, tmp_path):
    folder = shutil.copytree(folders["detr"], tmp_path / "padded")
    size, padding = {"max_height": SIDE, "max_width": SIDE}, {"height": SIDE, "width": SIDE}
    transformers.DetrImageProcessor(size=size, pad_size=padding).save_pretrained(folder)
    image = pictures(1, 128, 192)
    theirs = library_predict(*library(folder), image[0], extent=(192, 192))
    assert_agree(huggingface.load(folder).predict(image)[0], theirs)


@pytest.mark.parametrize("family", FAMILIES)
def test_is_differentiable(folders, family):
    assert_differentiable(huggingface.load(folders[family]))


@pytest.mark.parametrize("family", FAMILIES)
def test_losses_add_up_to_the_training_loss(folders, family):
    model, processor = library(folders[family])
    model.config.auxiliary_loss = False
    images = pictures(2, SIDE, SIDE)
    boxes = torch.tensor([[25, 24, 30, 24], [68, 40, 16, 20]]) / SIDE
    labels = [{"class_labels": torch.tensor([0, 2])[:count], "boxes": boxes[:count]} for count in (2, 0)]
    theirs = model(
        processor(images, do_rescale=False, return_tensors="pt")["pixel_values"], labels=labels
    ).loss
    ours = sum(huggingface.load(folders[family]).losses(images, TARGETS).values())
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=0)


@pytest.mark.parametrize("family", ["detr", "rt-detr"])
def test_runs_at_another_size(folders, family):
    detector = huggingface.load(folders[family])
    detector.set_input_size((160, 160))
    inputs, _ = detector.prepare(pictures(1, 70, 70))
    assert inputs["pixel_values"].shape[2:] == detector.traits.input_shape == (160, 160)


def test_placeholder_names_become_numbers(spare):
    config = transformers.AutoConfig.from_pretrained(spare)
    config.id2label = {label: f"LABEL_{label}" for label in range(4)}
    config.save_pretrained(spare)
    detector = huggingface.load(spare)
    assert detector.traits.unnamed and detector.classes == ["0", "1", "2", "3"]


def test_pickled_weights_are_refused(spare):
    torch.save(load_file(spare / "model.safetensors"), spare / "pytorch_model.bin")
    (spare / "model.safetensors").unlink()
    with pytest.raises(LookdownError, match="safetensors"):
        huggingface.load(spare)


def test_missing_weights_are_refused(spare):
    weights = load_file(spare / "model.safetensors")
    save_file(
        {key: value for key, value in weights.items() if "bbox" not in key}, spare / "model.safetensors"
    )
    with pytest.raises(LookdownError, match="no weights for bbox_predictor"):
        huggingface.load(spare)


def test_other_families_are_refused(tmp_path):
    transformers.ResNetConfig().save_pretrained(tmp_path)
    with pytest.raises(LookdownError, match=r"resnet model.*file\.py:function"):
        huggingface.load(tmp_path)


def test_a_mistyped_folder_is_named(tmp_path):
    with pytest.raises(LookdownError, match="absent is not a folder"):
        huggingface.load(tmp_path / "absent")
