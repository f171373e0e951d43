import numpy as np
import pytest
import torch
from PIL import Image

from lookdown.errors import LookdownError
from lookdown.scenes.in_memory import scene_from_image

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
PLANES = PIXELS.transpose(2, 0, 1) / np.float32(255)
FORMS = {
    "bytes": PIXELS,
    "bytes, channels first": PIXELS.transpose(2, 0, 1),
    "with alpha": np.dstack([PIXELS, np.zeros((20, 30), np.uint8)]),
    "floats to 1": PLANES.astype(float),
    "floats to 255": PIXELS.astype(np.float32),
    "16 bits": PIXELS.astype(np.uint16) * 257,
    "tensor with a gradient": torch.tensor(PLANES, requires_grad=True),
    "PIL": Image.fromarray(PIXELS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_picture(form):
    scene = scene_from_image(FORMS[form], "image 1")
    assert scene.read().dtype == np.float32
    np.testing.assert_allclose(scene.read(), PLANES, atol=1e-6)
    assert repr(scene) == "<Scene 'image 1': 30 x 20 px, boxes: 0>"


def test_one_channel_is_grey():
    assert scene_from_image(PIXELS[..., 0], "a").grey
    assert not scene_from_image(PIXELS, "a").grey


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (PLANES[None], "has the shape"),
        ({"image": 1}, "holds no picture"),
        (PLANES * 4 - 2, "negative values"),
    ],
)
def test_what_is_not_one_picture_is_refused(image, message):
    with pytest.raises(LookdownError, match=f"image 1.* {message}"):
        scene_from_image(image, "image 1")
