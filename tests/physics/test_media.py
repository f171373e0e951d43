import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

from lookdown import LookdownError
from lookdown.physics.media import MEDIA, into_gamut, printed
from lookdown.scenes.srgb import LUMINANCE, to_linear, to_srgb


def on(medium, *colours):
    return printed(torch.tensor(colours, dtype=torch.float32).T[:, None], str(medium))[:, 0].T


@pytest.mark.parametrize("medium", MEDIA)
def test_a_medium_has_a_black_level_and_dulls_only_what_it_cannot_reach(medium):
    black, white, magenta, sand = on(medium, (0, 0, 0), (1, 1, 1), (1, 0, 1), (0.6, 0.5, 0.4))
    assert 0.015 < black.min() <= black.max() < 0.08 and 0.7 < white.min() <= white.max() < 0.95
    assert magenta[1] > 0.02 and magenta[2] < 0.5 and magenta.argmin() == 1
    assert sand == pytest.approx(
        black + to_linear(torch.tensor([0.6, 0.5, 0.4])) * (white - black), abs=0.003
    )


def test_matte_paper_has_the_most_contrast_and_office_paper_the_least():
    def contrast(medium):
        black, white = on(medium, (0, 0, 0), (1, 1, 1))
        return white[1] / black[1]

    assert contrast("matte") > contrast("fabric") > contrast("office")


@pytest.mark.parametrize(("medium", "black", "white"), [("matte", 0.019, 0.906), ("office", 0.070, 0.893)])
def test_papers_reflect_what_was_measured(medium, black, white):
    reflected = on(medium, (0, 0, 0), (1, 1, 1)) @ torch.tensor(LUMINANCE)
    assert reflected.tolist() == pytest.approx([black, white], rel=0.03)


def test_calibrated_inks_can_darken_and_dull_a_colour_that_is_within_their_reach():
    sand, matte = np.array([[0.6, 0.5, 0.4]]), MEDIA["matte"]
    assert (into_gamut(sand, matte._replace(gamma=1.3)) < into_gamut(sand, matte) - 0.05).all()
    assert np.ptp(into_gamut(sand, matte._replace(mixing=(LUMINANCE,) * 3))) < 0.02


def test_a_profile_s_table_agrees_with_the_colour_engine(real_data):
    path = str(real_data / "formats/icc/FOGRA39L_coated.icc")
    colours = torch.randint(0, 256, (500, 3), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    screen, press = ImageCms.createProfile("sRGB"), ImageCms.getOpenProfile(path)
    compensated = ImageCms.Flags.BLACKPOINTCOMPENSATION
    inks = ImageCms.profileToProfile(
        Image.fromarray(colours[None].numpy()), screen, press, 1, "CMYK", flags=compensated
    )
    proof = torch.tensor(list(ImageCms.profileToProfile(inks, press, screen, 1, "RGB").tobytes())).view(-1, 3)
    relative = to_srgb(on(path, *(colours / 255).tolist()) / on(path, (1, 1, 1)))
    assert (relative * 255 - proof).abs().mean() < 2


def test_what_is_not_a_printer_s_profile_is_refused(tmp_path):
    (tmp_path / "screen.icc").write_bytes(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    (tmp_path / "text.icc").write_text("not a profile")
    for medium in (tmp_path / "screen.icc", tmp_path / "text.icc", "mate"):
        with pytest.raises(LookdownError, match="neither a medium nor a printer's ICC profile"):
            on(medium, (0, 0, 0))


def test_a_saturated_texel_still_has_a_gradient():
    texture = torch.tensor([1.0, 0.0, 1.0]).view(3, 1, 1).requires_grad_()
    printed(texture, "matte").square().sum().backward()
    assert texture.grad.abs().min() > 0
