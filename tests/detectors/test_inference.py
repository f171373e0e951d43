from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from lookdown import LookdownError
from lookdown.detectors.inference import Inference, detect_scenes
from lookdown.detectors.matching import match_classes
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from tests.miniatures import scene

CPU = torch.device("cpu")


class Blobs:
    """Finds every bright blob, cut or not, and remembers the sizes that it was given."""

    classes = ("car",)
    input_px = 640

    def __init__(self):
        self.shapes = set()

    def predict(self, images):
        self.shapes.add(images.shape[2:])
        blobs = [ndimage.find_objects(ndimage.label(image[0] > 0.5)[0]) for image in images.numpy()]
        return [
            Detections.of([[x.start, y.start, x.stop, y.stop] for y, x in each], [0] * len(each))
            for each in blobs
        ]


def with_blobs(width, height, step=37):
    pixels = np.zeros((height, width, 3), np.uint8)
    boxes = [[x, y, x + 18, y + 11] for x in range(0, width - 18, step) for y in range(0, height - 11, step)]
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 255
    return Scene(1, "a", "a", ArrayRaster(pixels)), boxes


def test_every_vehicle_comes_out_once_and_whole_across_seams():
    cases = [with_blobs(700, 450), with_blobs(90, 60), with_blobs(333, 128)]
    found = detect_scenes(Blobs(), [each for each, _ in cases], Inference(CPU, tile_px=128))
    assert [sorted(each.boxes.tolist()) for each in found] == [boxes for _, boxes in cases]


@pytest.mark.parametrize(("width", "seen"), [(1920, (100, 1920)), (5000, (100, 640))])
def test_a_photograph_goes_in_whole_and_a_large_scene_in_tiles(width, seen):
    detector = Blobs()
    list(detect_scenes(detector, [with_blobs(width, 100)[0]], Inference(CPU)))
    assert detector.shapes == {seen}


class Fixed:
    """Gives one box under each of its labels."""

    def __init__(self, *classes):
        self.classes = classes

    def predict(self, images):
        return [Detections.of([[0, 0, 9, 9]] * len(self.classes), range(len(self.classes)))]


DATA = Dataset("cars", "coco", ["Car", "Truck"], [1, 2], [scene("a", [[0, 0, 9, 9]] * 2, [0, 1])])


def pairs(detector, data=DATA, keep=None, merge=False, **class_map):
    return match_classes(detector, "mine", select_classes(data, keep, merge), class_map)[1].pairs()


def test_classes_match_by_name_in_any_case_and_order():
    assert pairs(Fixed("person", "TRUCK", "car")) == [("TRUCK", "Truck"), ("car", "Car")]
    assert pairs(Fixed("lorry", "car"), Lorry="truck") == [("lorry", "Truck"), ("car", "Car")]
    assert pairs(Fixed("person", "car"), keep=["car"], merge=True) == [("car", "vehicle")]


@pytest.mark.parametrize("classes", [("0", "1"), ("car", "lorry"), ("vehicle",)])
def test_classes_are_never_guessed(classes):
    with pytest.raises(LookdownError, match=r"mine .* cars: nothing matches .*Truck.*--class-map"):
        pairs(Fixed(*classes))


def test_merged_classes_give_one_box_for_one_vehicle():
    _, merged = match_classes(Fixed("car", "lorry"), "mine", select_classes(DATA, None, True), {})
    assert merged.predict(None)[0].labels.tolist() == [0]


def test_a_general_detectors_other_classes_are_not_merged_into_vehicles():
    general = Fixed("person", "kite", "car", "bus", "carrot")
    assert [own for own, _ in pairs(general, merge=True)] == ["car", "bus"]
    assert [own for own, _ in pairs(general, replace(DATA, labelled=False))] == ["car", "bus"]


def test_one_large_scene_has_a_whole_data_set_tiled():
    scenes = [with_blobs(width, 100)[0] for width in (1920, 5000)]
    assert Inference(CPU).settled(Blobs(), scenes).tile_side(Blobs(), scenes[0]) == 640


def test_unlabelled_data_takes_the_detectors_classes():
    plain = replace(DATA, classes=[], category_ids=[], scenes=[scene("a", [], [])], labelled=False)
    assert pairs(Fixed("person", "car"), plain, keep=["CAR"]) == [("car", "car")]
