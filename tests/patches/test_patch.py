import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from lookdown import LookdownError, Patch
from lookdown.patches.controls import control, noise
from lookdown.patches.placement import Placement
from lookdown.units import Size
from tests.miniatures import scene


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("160px", (160, 160, "px")),
        ("4096px", (4096, 4096, "px")),
        ("1.22 M", (1.22, 1.22, "m")),
        ("2x3ft", (0.6096, 0.9144, "m")),
        ("25%", (0.25, 0.25, "diagonal")),
    ],
)
def test_sizes(text, expected):
    size = Size(text)
    assert size == text and (size.width, size.height, size.unit) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["160", "0px", "-3m", "px", "2x0ft", "1,5m"])
def test_a_bad_size_is_explained(text):
    with pytest.raises(LookdownError, match="is not a size"):
        Size(text)


def test_metres_follow_each_scenes_resolution():
    placement = Placement(kind="scene", size="3m")
    assert [placement.sizes_px(scene("a", gsd_m=gsd))[0, 0] for gsd in (0.15, 0.3)] == pytest.approx([20, 10])


def test_a_file_keeps_pixels_placement_and_recipe(tmp_path):
    patch = Patch(noise(5, 7, 0), Placement(kind="vehicle", size="2x3ft", opacity=0.5), {"note": "é"})
    patch.save(tmp_path / "p.png")
    again = Patch.load(tmp_path / "p.png")
    assert (again.key, again.recipe) == (patch.key, patch.recipe)


@pytest.mark.parametrize(
    "text", ["{", '{"format_version": 1}', '{"format_version": 1, "placement": 3, "recipe": {}}']
)
def test_a_damaged_text_chunk_is_explained(tmp_path, text):
    chunks = PngInfo()
    chunks.add_itxt("lookdown", text)
    Image.fromarray(noise(5, 5, 0)).save(tmp_path / "p.png", pnginfo=chunks)
    with pytest.raises(LookdownError, match=r"p.png are damaged"):
        Patch.load(tmp_path / "p.png")


def test_a_patch_is_never_saved_as_jpeg(tmp_path):
    with pytest.raises(LookdownError, match="JPEG destroy"):
        Patch(noise(5, 7, 0), Placement(kind="scene", size="7px")).save(tmp_path / "p.jpg")


def test_a_picture_from_elsewhere_needs_a_size(tmp_path):
    Image.fromarray(noise(5, 5, 0)).save(tmp_path / "p.jpg")
    with pytest.raises(LookdownError, match="--size"):
        Patch.load(tmp_path / "p.jpg")
    assert Patch.load(tmp_path / "p.jpg", size="20%").placement.kind == "vehicle"


def test_the_random_control_is_drawn_at_the_rendered_size():
    cars, placement = [scene("a", [[0, 0, 24, 32]])], Placement(kind="vehicle", size="25%")
    assert control("random", placement, cars, 0).pixels.shape == (10, 10, 3)
    assert control("random", placement, cars, 0, scale=0.5).pixels.shape == (5, 5, 3)


def test_a_patch_of_one_colour_is_scored_as_that_control_and_one_odd_texel_is_not():
    placement = Placement(kind="vehicle", size="1.22m")
    paint = control("rose", placement, [], seed=0)
    pixels = paint.pixels.repeat(8, 0).repeat(6, 1)
    assert Patch(pixels, placement).key == paint.key
    pixels[7, 5, 1] += 1
    assert Patch(pixels, placement).key != paint.key
