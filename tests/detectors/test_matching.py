from dataclasses import replace

import numpy as np
import pytest

from lookdown import LookdownError
from lookdown.detectors.matching import match_classes
from lookdown.detectors.traits import Traits
from lookdown.scenes.classes import relabelled, select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from tests.miniatures import scene

COCO = [
    "person",
    "bicycle",
    "car",
    "motorcycle",
    "airplane",
    "bus",
    "train",
    "truck",
    "boat",
    "kite",
    "carrot",
]
VISDRONE = ["pedestrian", "people", "bicycle", "car", "van", "awning-tricycle", "motor"]
OIRDS = ["VEHICLE/CAR", "VEHICLE/VAN", "VEHICLE/PICK-UP", "VEHICLE/TRUCK", "VEHICLE/UNKNOWN"]


class Fixed:
    """Gives the same detections for any image: by default, one box under each of its labels."""

    def __init__(self, classes, found=None, unnamed=False):
        self.classes = classes
        self.traits = Traits(unnamed=unnamed)
        self.found = found or Detections.of([[0, 0, 9, 9]] * len(classes), range(len(classes)))

    def predict(self, images):
        return [self.found]


def data_of(classes):
    """One box of each class."""
    boxes = [[10 * label, 0, 10 * label + 9, 9] for label in range(len(classes))]
    return Dataset(
        "site", "coco", classes, list(range(len(classes))), [scene("a", boxes, range(len(classes)))]
    )


UNLABELLED = replace(data_of([]), labelled=False)


def match(own, theirs, keep=None, merge=False, class_map=None, **detector):
    data = theirs if isinstance(theirs, Dataset) else data_of(theirs)
    return match_classes(Fixed(own, **detector), "mine", select_classes(data, keep, merge), class_map or {})


def pairs(*sides, **options):
    return dict(match(*sides, **options)[1].pairs())


def test_classes_pair_by_name_in_any_case_and_order():
    assert pairs(["person", "TRUCK", "car"], ["Car", "Truck"]) == {"TRUCK": "Truck", "car": "Car"}
    mapped = pairs(["lorry", "car"], ["Car", "Truck"], class_map={"Lorry": "truck"})
    assert mapped == {"lorry": "Truck", "car": "Car"}
    assert pairs(["person", "car", "bus"], ["Car", "Truck"], keep=["car"], merge=True) == {"car": "vehicle"}


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        (["Truck w/Box", "Cargo Plane"], ["Truck Tractor w/ Box Trailer", "Passenger/Cargo Plane"]),
        (["small vehicle", "large vehicle"], ["small-vehicle", "large-vehicle"]),
        (["SmallCar", "bus"], ["small_cars", "Buses"]),
    ],
)
def test_spellings_of_one_name_are_paired(own, theirs, merge):
    data, matched = match([*own, "Shed"], [*theirs, "Shed"], keep=own, merge=merge)
    assert matched.labels.tolist() == ([0, 0, -1] if merge else [0, 1, -1])
    assert len(data.scenes[0].truth) == 2
    assert matched.pairing.detector_left_out == ["Shed"]
    assert matched.pairing.data_left_out == {"Shed": 1}


@pytest.mark.parametrize("own", [["0", "1"], ["car", "lorry"], ["car"], ["boat"]])
def test_classes_are_never_guessed(own):
    with pytest.raises(LookdownError, match=r"mine .* site: nothing matches .*Truck.*--class-map"):
        match(own, ["Car", "Truck"])


@pytest.mark.parametrize("choice", [{"keep": ["Small Car", "Bus"]}, {"class_map": {"bus": "Bus"}}])
def test_a_partial_match_is_an_error_when_merging_too(choice):
    with pytest.raises(LookdownError, match=r"nothing matches Small Car.*--class-map 'car=Small Car'"):
        match(COCO, ["Small Car", "Bus"], merge=True, **choice)


@pytest.mark.parametrize(
    ("own", "theirs"), [("1", "0"), ("car", "0"), ("LABEL_0", "ship"), ("plane", "aircraft")]
)
def test_one_class_on_each_side_is_paired_unless_the_names_disagree(own, theirs):
    assert pairs([own], [theirs]) == {own: theirs}


def test_label_numbers_pair_only_where_both_sides_have_the_same():
    assert pairs(["0", "1"], ["0", "1"], unnamed=True) == {"0": "0", "1": "1"}
    assert pairs(["0", "1"], ["0", "1"], keep=["1"], unnamed=True) == {"1": "1"}
    assert pairs(["0", "1"], ["0"], class_map={"1": "0"}, unnamed=True) == {"1": "0"}
    for theirs in (["0"], ["0", "1"]):
        # Label 0 may be the background.
        with pytest.raises(LookdownError, match="nothing matches 0"):
            match(["0", "1", "2"], theirs, unnamed=True)


def test_a_detector_of_a_whole_kind_merges_the_data_by_default_and_says_so():
    data, matched = match(["vehicle"], OIRDS)
    assert data.merged and data.classes == ["vehicle"]
    assert data.scenes[0].truth.labels.tolist() == [0] * 5
    assert matched.pairing.merged_by_default and matched.pairing.merged_classes == OIRDS
    assert "VEHICLE/VAN" in matched.pairing.sentences()[0] and "merged" in matched.pairing.sentences()[1]
    assert not match(["vehicle"], OIRDS, merge=True)[1].pairing.merged_by_default
    with pytest.raises(LookdownError, match="--merge-classes"):
        match(["vehicle"], VISDRONE)


@pytest.mark.parametrize(
    ("own", "theirs", "counted", "kept", "name"),
    [
        (COCO, VISDRONE, ["bicycle", "car", "motorcycle", "bus", "truck"], VISDRONE[2:], "vehicle"),
        (VISDRONE, VISDRONE, VISDRONE[2:], VISDRONE[2:], "vehicle"),
        (["vehicle"], VISDRONE, ["vehicle"], VISDRONE[2:], "vehicle"),
        (["target"], VISDRONE, ["target"], VISDRONE, "target"),
        (["0", "1"], VISDRONE, ["0", "1"], VISDRONE, "target"),
        (COCO, OIRDS, ["car", "bus", "truck"], OIRDS, "vehicle"),
        (COCO, ["ship"], ["boat"], ["ship"], "ship"),
        (COCO, ["Yacht", "Ferry", "harbor"], ["boat"], ["Yacht", "Ferry"], "boat"),
        (COCO, ["plane", "ship", "storage-tank"], ["airplane", "boat"], ["plane", "ship"], "target"),
        (COCO, ["pedestrian"], ["person"], ["pedestrian"], "pedestrian"),
        (COCO, ["0"], ["car", "bus", "truck"], ["0"], "target"),
        (["sedan", "technical"], ["car", "apc"], ["sedan", "technical"], ["car", "apc"], "target"),
        # As a detector of format version 1 that was trained on ships is named.
        (["vehicle"], ["Yacht", "Ferry"], ["vehicle"], ["Yacht", "Ferry"], "boat"),
    ],
)
def test_merging_keeps_the_same_kinds_on_both_sides(own, theirs, counted, kept, name):
    data, matched = match(own, theirs, merge=True)
    assert matched.pairs() == [(each, name) for each in counted]
    assert data.classes == [name] and matched.pairing.merged_classes == kept
    assert data.scenes[0].truth.boxes[:, 0].tolist() == [10 * theirs.index(each) for each in kept]
    assert matched.pairing.data_left_out == {each: 1 for each in theirs if each not in kept}
    assert matched.pairing.detector_left_out == [each for each in own if each not in counted]


@pytest.mark.parametrize("own", [["car"], ["car", "truck"]])
def test_merging_does_not_pair_different_kinds(own):
    with pytest.raises(LookdownError, match="nothing matches ship"):
        match(own, ["ship"], merge=True)
    assert pairs(own, ["ship"], merge=True, class_map={"car": "ship"}) == {"car": "ship"}


def test_people_are_merged_in_when_the_user_names_them():
    data, matched = match(VISDRONE, VISDRONE, keep=["pedestrian", "car"], merge=True)
    assert matched.pairs() == [("pedestrian", "target"), ("car", "target")]
    assert len(data.scenes[0].truth) == 2


def test_a_class_map_may_name_the_merged_class():
    data, matched = match(
        COCO, ["Small Car", "Cargo Truck", "Yacht"], merge=True, class_map={"car": "vehicle"}
    )
    assert matched.pairs() == [("car", "vehicle")]
    assert matched.pairing.data_left_out == {"Yacht": 1} and len(data.scenes[0].truth) == 2


def test_unlabelled_data_takes_the_detectors_classes():
    assert pairs(["person", "car"], UNLABELLED, keep=["CAR"]) == {"car": "car"}
    assert list(pairs(COCO, UNLABELLED)) == ["car", "bus", "truck"]
    assert pairs(COCO, UNLABELLED, keep=["boat"], merge=True) == {"boat": "boat"}
    assert pairs(["swimmer", "boat", "jetski"], UNLABELLED, merge=True) == {"boat": "boat", "jetski": "boat"}
    assert "boat" in match(COCO, UNLABELLED, merge=True)[1].pairing.detector_left_out


def test_merged_classes_give_one_box_for_one_target():
    _, matched = match(["car", "lorry"], ["Car", "Truck"], merge=True)
    assert matched.predict(None)[0].labels.tolist() == [0]


def test_merging_keeps_neighbours_whose_upright_boxes_overlap():
    side_by_side = [[50, 50, 100, 6, np.pi / 4], [54, 46, 100, 6, np.pi / 4]]

    def boxes_left(found):
        return len(match(["bus", "truck"], ["bus"], merge=True, found=found)[1].predict(None)[0])

    assert boxes_left(Detections.of_oriented(side_by_side, [0, 1])) == 2
    assert boxes_left(Detections.of_oriented(side_by_side, [0, 0]).upright()) == 2
    assert boxes_left(Detections.of_oriented(side_by_side, [0, 1]).upright()) == 1


def test_a_box_under_two_merged_classes_is_one_target():
    twice = replace(data_of(["car", "van"]), scenes=[scene("a", [[0, 0, 9, 9]] * 2, [0, 1])])
    merged = select_classes(twice, None, merge=True)
    assert len(merged.scenes[0].truth) == 1 and len(merged.skipped) == 1


@pytest.mark.parametrize(("theirs", "merge", "boxes"), [(OIRDS, False, 5), (VISDRONE, True, 5)])
def test_a_split_that_was_made_before_matching_can_follow_it(theirs, merge, boxes):
    before = select_classes(data_of(theirs), None, merge)
    after, _ = match_classes(Fixed(["vehicle"]), "mine", before, {})
    assert relabelled(before.scenes, before, after)[0].truth.labels.tolist() == [0] * boxes
