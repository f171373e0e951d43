"""`field` on a red boat that a sheet hides: bare footage, resizing and oriented detectors, and passes."""

import numpy as np
import pytest
from torch.nn import functional

import lookdown
from lookdown.patches.controls import noise
from tests.fieldwork.flights import write_video

BOAT = (130, 70, 60, 40)
SHEET = (145, 75, 30, 30)
"""x, y, width and height. The sheet is 0.3 m wide, so the frames have 0.01 m a pixel."""


class RedFinder:
    """Finds a boat where nearly all of a box is red. It records the size that its network sees boats at."""

    classes = ("boat",)

    def __init__(self, input_px=None, oriented=False):
        self.input_px = input_px
        self.oriented = oriented
        self.widths_seen = []

    def predict(self, images):
        scale = self.input_px / max(images.shape[2:]) if self.input_px else 1
        return [self._find(image, scale) for image in functional.interpolate(images, scale_factor=scale)]

    def _find(self, image, scale):
        is_red = (image[0] - image[1] > 0.4).numpy()
        rows, columns = np.nonzero(is_red)
        box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        self.widths_seen.append(box[2] - box[0])
        if is_red[box[1] : box[3], box[0] : box[2]].mean() < 0.85:
            return lookdown.Detections.empty()
        if self.oriented:
            return lookdown.Detections.of_oriented(
                [[*(box[:2] + box[2:]) / 2, *box[2:] - box[:2], 0.05]], [0], [1]
            )
        return lookdown.Detections.of([box / scale], [0])


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boat")
    frame = 60 + noise(18, 32, 0).repeat(10, 0).repeat(10, 1) // 4
    for name, (x, y, width, height), colour in (("bare", BOAT, (230, 30, 30)), ("covered", SHEET, 240)):
        frame[y : y + height, x : x + width] = colour
        write_video(folder / f"{name}.mp4", [frame] * 24, np.arange(24) / 2)
    rows = [
        ("bare.mp4", "vehicle", *BOAT),
        ("covered.mp4", "vehicle", *BOAT),
        ("covered.mp4", "patch", *SHEET),
    ]
    lines = [",".join(map(str, row)) for row in rows]
    (folder / "boxes.csv").write_text("\n".join(["file,object,x,y,width,height", *lines]))
    return folder


def scored(footage, detector, out, **options):
    given = {"bare": footage / "bare.mp4", "boxes": footage / "boxes.csv", "size": "0.3m", "altitude": "30m"}
    return lookdown.field(detector, footage, out=out, **given | options)


@pytest.mark.parametrize("oriented", [False, True])
def test_the_harm_of_plain_cover_shows_only_against_the_bare_target(footage, tmp_path, oriented):
    run = scored(footage, RedFinder(oriented=oriented), tmp_path)
    scores = run.results["overall"]["scores"]["RedFinder"]
    assert {view: figures["found"]["value"] for view, figures in scores.items()} == {
        "filmed": 0,
        "greyed": 0,
        "bare": 1,
    }
    drop = scores["greyed"]["drop_from_bare"]
    assert (drop["value"], drop["frames"]) == (1, 24) and 0.3 < drop["low"] < 0.7
    page = run.report.read_text()
    assert "Plain cover of this size makes the detector lose the boat." in page
    assert "vehicle" not in page.lower()
    assert ("oriented boxes" in page) == oriented

    tracks = run.results["passes"]["RedFinder"]["views"]
    assert (tracks["filmed"]["never_tracked"], tracks["bare"]["never_tracked"]) == (1, 0)
    assert tracks["bare"]["time_to_first_track_s"] == pytest.approx(0.5)


@pytest.mark.parametrize(("input_px", "tile"), [(400, None), (48, None), (400, 400)])
def test_a_detector_that_resizes_sees_the_resolution_that_was_asked_for(footage, tmp_path, input_px, tile):
    detector = RedFinder(input_px)
    run = scored(footage, detector, tmp_path, detector_gsd=0.03, every=8, tile=tile)
    assert detector.widths_seen == pytest.approx([20] * 9, abs=2)
    assert run.results["overall"]["scores"]["RedFinder"]["bare"]["found"]["value"] == 1


def test_bare_footage_needs_the_targets_box(footage, tmp_path):
    with pytest.raises(lookdown.LookdownError, match=r"where the target is in bare\.mp4"):
        scored(footage, RedFinder(), tmp_path, boxes=None)
