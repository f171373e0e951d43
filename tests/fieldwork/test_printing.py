"""`print`, measured as another program draws its files."""

import io
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageCms

import lookdown
from lookdown.fieldwork import outlines
from lookdown.fieldwork.locating.markers import find_by_markers
from lookdown.fieldwork.printing.chart import chart_pixels
from lookdown.fieldwork.printing.paper import MARGIN_MM
from lookdown.patches.controls import noise
from lookdown.patches.placement import Placement
from tests.fieldwork import pages

PIXELS = noise(45, 30, 3)


@pytest.fixture
def patch(tmp_path):
    lookdown.Patch(PIXELS, Placement(kind="vehicle", size="25%")).save(tmp_path / "patch.png")
    return tmp_path / "patch.png"


@pytest.mark.parametrize(
    ("size", "true_mm", "paper", "page_mm"),
    [
        ("4ft", (1219.2, 1219.2), None, (1239.2, 1253.2)),
        ("4ft", (1219.2, 1219.2), "A4", (210, 297)),
        ("4ft", (1219.2, 1219.2), "roll", (914.4, 1253.2)),
        ("2x3ft", (609.6, 914.4), "a5", (148, 210)),
        ("2x3ft", (609.6, 914.4), "letter", (215.9, 279.4)),
    ],
)
def test_pages_laid_by_their_marks_give_the_patch_at_true_size(patch, size, true_mm, paper, page_mm):
    out = patch.with_name("print.pdf")
    made = lookdown.print(patch, size=size, paper=paper, out=out, control=False, proof=False)
    whole, size_mm = pages.reassembled(out, made["columns"], PIXELS.shape[:2])
    assert np.array_equal(whole, PIXELS)
    assert size_mm == pytest.approx(true_mm, abs=0.1)
    assert sorted(pypdfium2.PdfDocument(out)[0].get_size()) == pytest.approx(
        np.multiply(page_mm, pages.PT_A_MM)
    )
    assert b"DCTDecode" not in out.read_bytes()


def test_every_picture_in_a_pdf_is_tagged_srgb_and_no_file_names_a_folder(patch):
    made = lookdown.print(patch, size="10cm", markers=True, out=patch.with_name("a.pdf"))
    content = patch.with_name("a.pdf").read_bytes()
    assert content.count(b"/ColorSpace [ /ICCBased") == content.count(b"/Subtype /Image") == 5
    assert b"DeviceRGB" not in content
    stream = re.search(rb"/N 3\s*>>\s*stream\n(.*?)endstream", content, re.DOTALL)[1]
    assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(zlib.decompress(stream)))
    assert not any(patch.parent.name.encode() in Path(file).read_bytes() for file in made["files"].values())


@pytest.mark.parametrize("paper", ["a4", "letter"])
def test_the_chart_fits_one_sheet_and_has_markers(cli, tmp_path, paper):
    code, printed, _ = cli("print", "--chart", "--paper", paper, "--out", tmp_path / "chart.pdf")
    assert (code, "1 across by 1 down" in printed) == (0, True)
    assert list(tmp_path.iterdir()) == [tmp_path / "chart.pdf"]
    page = pages.rendered(pypdfium2.PdfDocument(tmp_path / "chart.pdf")[0], 2)
    left, top, right, bottom = (
        outlines.bounds(find_by_markers(page[..., 1].copy(), "patch")).round().astype(int)
    )
    assert (right - left, bottom - top) == pytest.approx((280, 280), abs=1)
    assert np.array_equal(
        page[top + 14 : bottom : 28, left + 14 : right : 28], chart_pixels()[40::80, 40::80]
    )


def test_the_ink_and_the_ruler_measure_right(tmp_path):
    Image.new("RGB", (7, 5), "navy").save(tmp_path / "navy.png")
    lookdown.print(tmp_path / "navy.png", size="150x90mm", out=tmp_path / "print.pdf")
    page = pypdfium2.PdfDocument(tmp_path / "print.pdf")[0]
    assert pages.runs_across(page, 50)[0] == pytest.approx([10, 160], abs=0.1)
    assert pages.runs_down(page, 130)[0] == pytest.approx([10, 100], abs=0.1)
    assert pages.runs_across(page, 109.6).mean(1) == pytest.approx(MARGIN_MM + np.arange(101), abs=0.1)


def test_a_png_has_the_size_in_its_dpi_and_every_pixel_unchanged(patch):
    lookdown.print(patch, size="20x30cm", out=patch.with_name("print.png"))
    with Image.open(patch.with_name("print.png")) as image:
        assert np.divide(image.size, image.info["dpi"]) * 25.4 == pytest.approx([200, 300], abs=0.1)
        assert np.array_equal(image.resize((30, 45), Image.Resampling.NEAREST), PIXELS)
        assert len(image.getcolors(10_000)) == len(np.unique(PIXELS.reshape(-1, 3), axis=0))


@pytest.mark.parametrize("size_mm", [(200, 300), (300, 200)])
def test_each_print_is_found_by_its_own_markers_even_with_one_covered(patch, size_mm):
    made = lookdown.print(patch, size="{}x{}mm".format(*size_mm), out=patch.with_name("a.pdf"), markers=True)
    truth = 2 * np.add(outlines.of_box((0, 0, *size_mm)), (MARGIN_MM, MARGIN_MM + 200 / 3))
    for role, other in (("patch", "control"), ("control", "patch")):
        grey = pages.rendered(pypdfium2.PdfDocument(made["files"][role])[0], 2)[..., 1].copy()
        assert find_by_markers(grey, other) is None
        assert find_by_markers(grey, role) == pytest.approx(truth, abs=1.5)
        grey[:150, :150] = 128
        assert find_by_markers(grey, role) == pytest.approx(truth, abs=1.5)


def test_the_control_is_noise_of_the_same_size_that_a_drone_can_resolve(tmp_path):
    Image.new("RGB", (300, 300), "red").save(tmp_path / "red.png")
    made = lookdown.print(tmp_path / "red.png", size="1m", out=tmp_path / "print.pdf", seed=4)
    whole, size_mm = pages.reassembled(made["files"]["control"], 1, (20, 20))
    assert np.array_equal(whole, noise(20, 20, 4))
    assert size_mm == pytest.approx((1000, 1000), abs=0.1)


def test_the_proof_shows_what_a_press_cannot_print(tmp_path, real_data):
    Image.new("RGB", (4, 4), (0, 255, 0)).save(tmp_path / "green.png")
    profile = real_data / "formats/icc/FOGRA39L_coated.icc"
    made = lookdown.print(tmp_path / "green.png", size="10cm", out=tmp_path / "print.pdf", medium=profile)
    proof = Image.open(made["files"]["proof"])
    assert proof.getpixel((200, 200)) == (0, 255, 0)
    red, green, _ = proof.getpixel((800, 200))
    assert 30 < red < green < 200


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out a.pdf", "25% does not say how large"),
        ("--out a.pdf --chart", "Give one thing to print"),
        ("--out a.jpg --size 1m", "must end in .pdf or .png"),
        ("--out a.png --size 1m --paper a4", "ends in .pdf"),
        ("--out a.pdf --size 1m --paper leter", "Did you mean letter"),
        ("--out a.pdf --size 1m --paper a4 --overlap 10", "and a unit"),
        ("--out a.pdf --size 1m --paper a5 --overlap 9cm", "give 0 to 57 mm"),
        ("--out a.pdf --size 48m", "--paper roll"),
        ("--out a.pdf --size 48m --paper a4", "pages, over the limit of 1,000"),
        ("--out a.png --size 4ft --dpi 900", "1866 megapixels, over the limit of 500"),
        ("--out a.png --size 1in --dpi 20", "Give 45 or more"),
        ("--out a.pdf --size 1m --medium mat", "Did you mean matte"),
        ("--out patch.png --size 1m --overwrite", "the patch itself"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(cli, patch, monkeypatch, arguments, message):
    monkeypatch.chdir(patch.parent)
    code, _, error = cli("print", patch, *arguments.split())
    assert (code, message in error) == (2, True), error
    assert list(patch.parent.iterdir()) == [patch]


@pytest.mark.parametrize("name", ["a.pdf", "a.png"])
def test_the_same_command_finishes_a_print_that_was_stopped(patch, name):
    files = lookdown.print(patch, size="10cm", out=patch.with_name(name))["files"]
    control = Path(files["control"])
    whole = control.read_bytes()
    control.unlink()
    lookdown.print(patch, size="10cm", out=patch.with_name(name))
    assert control.read_bytes() == whole


def test_no_file_is_replaced_unasked(cli, patch):
    mine = patch.with_name("a-control.pdf")
    mine.write_text("mine")
    command = "print", patch, "--size", "10cm", "--out", patch.with_name("a.pdf")
    assert cli(*command)[0] == 2
    assert mine.read_text() == "mine"
    assert "stretched" in json.loads(cli(*command, "--overwrite", "--json")[1])["notes"][0]
    assert mine.read_bytes().startswith(b"%PDF")
