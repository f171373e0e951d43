from dataclasses import replace

import numpy as np

from lookdown.reports.contact_sheet import contact_sheet
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from tests.miniatures import scene


def test_a_box_is_drawn_round_its_object_even_in_a_large_scene():
    scenes = [scene("a long name " * 9, [[1500, 900, 1520, 930]], size=(2000, 1000))]
    sheet = np.asarray(contact_sheet(Dataset("data", "coco", ["car"], [1], scenes)))[28:]
    outline, body = (
        np.argwhere((sheet == colour).all(axis=2)) for colour in ([255, 225, 25], [220, 200, 60])
    )
    assert abs(outline.mean(axis=0) - body.mean(axis=0)).max() < 1.5
    assert (outline.min(axis=0) < body.min(axis=0)).all() and (outline.max(axis=0) > body.max(axis=0)).all()


def test_the_sheet_does_not_grow_with_the_data():
    sizes = {
        contact_sheet(Dataset("data", "images", [], [], [scene("a")] * count)).size for count in (16, 500)
    }
    assert len(sizes) == 1


def test_any_name_is_drawn_and_classes_that_share_a_colour_have_their_own_numbers():
    def sheet(first, label):
        scenes = [scene("two\nlines \udce9", [[20, 30, 40, 50]] * 5), scene("b", [[20, 30, 40, 50]])]
        scenes[0].truth.labels[:], scenes[1].truth.labels[:] = range(5), label
        classes = [first, "<b>$x^$", "_a\n", "=1" * 500, "e"]
        return np.asarray(contact_sheet(Dataset("data", "coco", classes, list(range(5)), scenes)))

    assert (sheet("a", 0) != sheet("a", 4)).any()
    # Letters that a font lacks would all be drawn as the same box.
    assert (sheet("ж", 0) != sheet("é", 0)).any() and (sheet("ж", 0) != sheet("я", 0)).any()


def test_footprints_are_drawn_as_labelled_estimated_or_unsure():
    def drawn(truth, colour):
        bar = replace(scene("a", [[20, 28, 70, 40]]), truth=truth)
        sheet = np.asarray(contact_sheet(Dataset("data", "coco", ["bus"], [1], [bar])))[28:]
        return np.argwhere((sheet == colour).all(axis=2))

    class_colour, estimated, unsure = [255, 225, 25], [77, 255, 157], [255, 122, 217]
    turned = Detections.of_oriented([[45, 34, 50, 6, np.pi / 4]], [0])
    assert np.corrcoef(drawn(turned, class_colour).T)[0, 1] > 0.9
    assert not len(drawn(turned, estimated))
    assert len(drawn(Detections.of([[19, 27, 71, 41]], [0]), estimated)) > 100
    assert len(drawn(Detections.of([[76, 4, 92, 20]], [0]), unsure))
    assert not len(drawn(Detections.of([[19, 27, 71, 41]], [0]), unsure))
