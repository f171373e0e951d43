import numpy as np
import pytest
import torch
from scipy import ndimage

from lookdown.detectors.inference import Inference, detect_scenes, merge_tiles
from lookdown.scenes.chipping import tile_windows
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene, Window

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


def test_one_large_scene_has_a_whole_data_set_tiled():
    scenes = [with_blobs(width, 100)[0] for width in (1920, 5000)]
    assert Inference(CPU).settled(Blobs(), scenes).tile_side(Blobs(), scenes[0]) == 640


def seen_in_tiles(truth, whole, side_px):
    """What a perfect detector gives for each tile: the visible part of every target."""
    tiles = []
    for window in tile_windows(whole.width, whole.height, side_px):
        inside = truth.shifted(-window.x, -window.y).cropped(window.width, window.height)
        tiles.append((window, inside[(inside.sizes > 0).all(1)]))
    return tiles


@pytest.mark.parametrize("oriented", [False, True])
def test_close_neighbours_survive_the_merging_of_tiles(oriented):
    """Buses parked side by side at 45 degrees. Their upright boxes overlap by more than half."""
    rng = np.random.default_rng(0)
    centres = [
        (x + 6 * bus, y - 6 * bus) for x in range(40, 900, 90) for y in range(60, 900, 90) for bus in range(4)
    ]
    rows = [[x, y, 60, 8, np.pi / 4] for x, y in centres]
    truth = Detections.of_oriented(rows, [0] * len(rows), rng.uniform(0.6, 1, len(rows)))
    truth = truth if oriented else truth.upright()
    whole = Window(0, 0, 920, 920)
    merged = merge_tiles(seen_in_tiles(truth, whole, 400), whole)
    assert sorted(merged.centres.round().tolist()) == sorted(map(list, centres))
    assert merged.is_oriented.all() == oriented


def test_crossing_oriented_boxes_from_two_tiles_are_two_targets():
    left, right = Window(0, 0, 200, 100), Window(100, 0, 200, 100)
    tiles = [
        (left, Detections.of_oriented([[150, 50, 60, 8, np.pi / 4]], [0])),
        (right, Detections.of_oriented([[50, 50, 60, 8, -np.pi / 4]], [0])),
    ]
    assert len(merge_tiles(tiles, Window(0, 0, 300, 100))) == 2
    assert (
        len(merge_tiles([(window, found.upright()) for window, found in tiles], Window(0, 0, 300, 100))) == 1
    )


class CrampedBlobs(Blobs):
    """Runs out of memory on a batch of more than `room` images."""

    def __init__(self, room):
        super().__init__()
        self.room = room

    def predict(self, images):
        if len(images) > self.room:
            raise torch.OutOfMemoryError
        return super().predict(images)


def test_a_batch_that_does_not_fit_in_memory_goes_through_in_parts():
    scenes = []
    for number in range(5):
        pixels = np.zeros((32, 32, 3), np.uint8)
        pixels[4:8, number : number + 4] = 255
        scenes.append(Scene(number, "a", "a", ArrayRaster(pixels)))
    found = detect_scenes(CrampedBlobs(room=1), scenes, Inference(CPU, batch=5))
    assert [each.boxes[0, 0] for each in found] == [0, 1, 2, 3, 4]
    with pytest.raises(torch.OutOfMemoryError):
        list(detect_scenes(CrampedBlobs(room=0), scenes, Inference(CPU, batch=5)))
