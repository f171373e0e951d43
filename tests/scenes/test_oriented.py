import numpy as np
import pytest
import shapely

from lookdown.scenes.detections import Detections, ious
from lookdown.scenes.oriented import corners_of, minimum_rectangles, probious
from lookdown.scenes.overlaps import overlaps


def random_boxes(rng, count):
    columns = [rng.uniform(0, 100, (count, 2)), rng.uniform(1, 60, (count, 2)), rng.uniform(-7, 7, count)]
    return Detections.of_oriented(np.column_stack(columns), [0] * count)


def iou_matrix(first, second):
    pairs = overlaps(first, second)
    matrix = np.zeros((len(first), len(second)))
    matrix[pairs.first, pairs.second] = pairs.ious
    return matrix


def test_rotated_iou_equals_shapelys():
    # Boxes that share a side, a corner or everything, and one inside another.
    awkward = [[10, 10, 20, 10, 0], [30, 10, 20, 10, 0], [10, 10, 10, 20, np.pi / 2], [15, 10, 10, 10, 0]]
    boxes = Detections.join(
        [random_boxes(np.random.default_rng(0), 80), Detections.of_oriented(awkward, [0] * 4)]
    )
    shapes = shapely.polygons(corners_of(boxes.oriented.astype(float)))
    shared = shapely.area(shapely.intersection(shapes[:, None], shapes))
    expected = shared / (shapely.area(shapes)[:, None] + shapely.area(shapes) - shared)
    assert iou_matrix(boxes, boxes) == pytest.approx(expected, abs=1e-7)


def test_probiou_equals_ultralytics_own():
    import torch
    from ultralytics.utils.metrics import probiou

    rng = np.random.default_rng(0)
    first = random_boxes(rng, 50).oriented.astype(float)
    second = first * rng.uniform(0.8, 1.2, first.shape)
    expected = probiou(torch.from_numpy(first), torch.from_numpy(second)).numpy().ravel()
    assert probious(first, second) == pytest.approx(expected, abs=1e-4)


def test_a_pair_is_upright_unless_both_boxes_are_oriented():
    turned = random_boxes(np.random.default_rng(1), 30)
    mixed = Detections.join([turned, turned.upright()])
    assert iou_matrix(turned, mixed)[:, :30] == pytest.approx(iou_matrix(turned, turned))
    assert iou_matrix(turned, mixed)[:, 30:] == pytest.approx(ious(turned.boxes, turned.boxes), abs=1e-5)


def test_minimum_rectangles_hold_their_polygons_in_the_least_area():
    rng = np.random.default_rng(0)
    polygons = [rng.uniform(0, 50, (count, 2)) for count in rng.integers(3, 20, 100)]
    rectangles = shapely.polygons(corners_of(minimum_rectangles(polygons).astype(float)))
    points = [shapely.MultiPoint(polygon) for polygon in polygons]
    assert shapely.area(rectangles) == pytest.approx(
        shapely.area(shapely.oriented_envelope(points)), rel=1e-5
    )
    assert shapely.contains(shapely.buffer(rectangles, 1e-3), points).all()
    assert np.isnan(minimum_rectangles([[], [0, 0, 5, 5], [0, 0, 5, 5, np.nan, 1]])).all()


def test_an_angle_runs_clockwise_as_the_image_is_seen():
    down_to_the_right = Detections.of_corners([[1, 0, 11, 10, 10, 11, 0, 1]], [0])
    assert down_to_the_right.oriented[0] == pytest.approx([5.5, 5.5, 200**0.5, 2**0.5, np.pi / 4])
    assert down_to_the_right.boxes.tolist() == [[0, 0, 11, 11]]


def test_oriented_boxes_move_and_scale_with_their_image():
    boxes = random_boxes(np.random.default_rng(2), 20)
    assert boxes.shifted(5, -3).scaled(2, 2).corners == pytest.approx(
        (boxes.corners + np.array([5, -3])) * 2, abs=1e-3
    )
    stretched = Detections.of_oriented([[10, 10, 4, 40, -np.pi / 4]], [0]).scaled(3**0.5, 1).oriented[0]
    assert np.degrees(stretched[4]) + 90 == pytest.approx(30)
    assert stretched[2] * stretched[3] == pytest.approx(160 * 3**0.5)


def test_a_crop_shortens_an_oriented_box_and_keeps_its_heading():
    boxes = Detections.of_oriented([[0, 50, 40, 10, 0], [0, 50, 40, 2, 0.3], [50, 50, 40, 10, 1]], [0] * 3)
    cut = boxes.cropped(100, 100).oriented
    assert cut[0] == pytest.approx([10, 50, 20, 10, 0])
    assert cut[1, 2:] == pytest.approx([20 + np.tan(0.3), 2, 0.3], abs=1e-4)
    assert (cut[2] == boxes.oriented[2]).all()
