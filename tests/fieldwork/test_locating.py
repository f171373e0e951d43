"""Finding a print by markers, by a box and by tracking."""

import cv2
import numpy as np
import pytest

from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.boxes import Box, Subject
from lookdown.fieldwork.footage.clips import Frame
from lookdown.fieldwork.locating.fitting import PrintFitter
from lookdown.fieldwork.locating.locator import Locator
from lookdown.fieldwork.locating.markers import find_by_markers
from lookdown.fieldwork.printing.artwork import Artwork
from lookdown.patches.controls import noise
from lookdown.patches.patch import texture_of
from lookdown.patches.placement import Poses
from lookdown.patches.rendering import render
from lookdown.results.field import Role

GROUND = cv2.resize(noise(30, 30, 0), (240, 240), interpolation=cv2.INTER_CUBIC)
SQUARE = outlines.of_box((100, 100, 140, 140))
GROUND[100:140, 100:140] = noise(5, 5, 1).repeat(8, 0).repeat(8, 1)
UNKNOWN = PrintFitter(None, None)


def marked(side_px):
    artwork = Artwork.of(noise(6, 6, 1), side_px, side_px, "patch")
    sheet = np.full((round(artwork.height_mm), side_px), 255, np.uint8)
    for pixels, area in artwork.pictures:
        x, y, width, height = map(round, area)
        sheet[y : y + height, x : x + width] = cv2.resize(pixels[..., 0], (width, height), interpolation=0)
    return sheet, outlines.of_box((0, side_px / 3, side_px, side_px * 4 / 3))


def test_small_markers_are_found_in_4k():
    frame = np.full((2160, 3840), 120, np.uint8)
    sheet, outline = marked(96)
    frame[1000:1160, 3000:3096] = sheet
    assert find_by_markers(frame, "patch") == pytest.approx(np.add(outline, (3000, 1000)), abs=0.5)


def test_a_soft_close_up_at_a_slant_is_found():
    sheet, outline = marked(960)
    slant = np.array([[0.9, 0.3, 300], [-0.2, 1, 400], [5e-5, 1e-4, 1]])
    frame = cv2.blur(cv2.warpPerspective(sheet, slant, (2000, 2000), borderValue=90), (9, 9))
    truth = cv2.perspectiveTransform(outline[None] - 0.5, slant)[0] + 0.5
    assert find_by_markers(frame, "patch") == pytest.approx(truth, abs=2)


def test_tracking_follows_a_turn_and_says_when_the_print_is_covered():
    locator = Locator(Role.PATCH, [Box(Subject.PRINT, (100, 100, 140, 140), 2, 0, "")], UNKNOWN)
    for number in range(30):
        steps = max(number - 2, 0)
        motion = cv2.getRotationMatrix2D((100, 110), 3 * steps, 1.015**steps)
        pixels = cv2.warpAffine(GROUND, motion, (240, 240))
        if covered := number in (12, 13):
            pixels = cv2.resize(noise(30, 30, number), (240, 240), interpolation=cv2.INTER_CUBIC)
        located = locator.locate(Frame(number, number / 10, None, None), pixels)
        if covered or number < 2:
            assert located.outline is None
        else:
            assert located.outline == pytest.approx(cv2.transform(SQUARE[None] - 0.5, motion)[0] + 0.5, abs=1)


def test_a_print_lost_for_long_is_not_taken_to_be_back():
    locator = Locator(Role.PATCH, [Box(Subject.PRINT, (100, 100, 140, 140), 0, 0, "")], UNKNOWN)
    frames = enumerate([GROUND, 0 * GROUND, GROUND, 0 * GROUND, 0 * GROUND, 0 * GROUND, GROUND])
    found_by = [locator.locate(Frame(number, number, None, None), pixels).by for number, pixels in frames]
    assert found_by == ["box", None, "tracking", None, None, None, None]


def test_a_vehicle_that_is_leaving_the_frame_still_carries_its_print():
    boxes = [
        Box(Subject.PRINT, (100, 100, 140, 140), 0, 0, ""),
        Box(Subject.TARGET, (10, 80, 170, 160), 0, 0, ""),
    ]
    locator = Locator(Role.PATCH, boxes, UNKNOWN)
    for number in range(3):
        located = locator.locate(Frame(number, number, None, None), np.roll(GROUND, -9 * number, 1))
        assert located.by is not None and located.on_target
        assert (located.target is None) == (number == 2)


@pytest.mark.parametrize("knows_picture", [True, False])
@pytest.mark.parametrize("degrees", [0, 25, 130])
def test_a_turned_print_is_fitted_inside_its_upright_box(degrees, knows_picture):
    pixels = noise(6, 4, 2)
    poses = Poses(np.array([[120, 120]]), np.array([[30, 45]]), np.radians([degrees]))
    frame = render(texture_of(GROUND // 4 + 150)[None], texture_of(pixels), [poses])
    filmed = (255 * frame[0].permute(1, 2, 0)).byte().contiguous().numpy()
    fitter = PrintFitter(2 / 3, pixels if knows_picture else None)
    fitted = outlines.pose(fitter.within_box(filmed, outlines.of_box(poses.boxes[0].round())))
    assert fitted.sizes == pytest.approx(poses.sizes, abs=1.5)
    turn = 360 if knows_picture else 180
    assert (np.degrees(fitted.angles[0]) - degrees + 4) % turn < 8
