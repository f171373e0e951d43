import numpy as np

from lookdown.reports.contact_sheet import contact_sheet
from lookdown.scenes.dataset import Dataset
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
