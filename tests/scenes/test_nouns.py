import pytest

from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.nouns import Kind, class_key, kind_of, noun_for, noun_of
from tests.miniatures import scene


@pytest.mark.parametrize(
    ("classes", "singular", "plural"),
    [
        (["Cars"], "car", "cars"),
        (["bus"], "bus", "buses"),
        (["aircraft"], "aircraft", "aircraft"),
        (["Cargo Truck", "Truck w/Box"], "truck", "trucks"),
        (["storage-tank"], "storage tank", "storage tanks"),
        (["plane", "helicopter"], "aircraft", "aircraft"),
        (["Yacht", "Oil Tanker", "Ferry"], "boat", "boats"),
        (["sedan", "pick-up", "other", "unknown"], "vehicle", "vehicles"),
        (["car", "bicycle"], "vehicle", "vehicles"),
        (["car", "person"], "target", "targets"),
        (["bridge", "tennis court"], "target", "targets"),
        (["0"], "target", "targets"),
        (["class_3"], "target", "targets"),
        (["машина"], "target", "targets"),
        ([], "target", "targets"),
    ],
)
def test_the_noun_is_the_datas_own(classes, singular, plural):
    assert noun_for(classes) == (singular, plural)


def test_a_class_without_boxes_does_not_change_the_noun():
    data = Dataset("a", "coco", ["project", "ship", "car"], [0, 1, 2], [scene("a", [[0, 0, 9, 9]], [1])])
    assert noun_of(data).counted(1200) == "1,200 ships"
    assert noun_of(select_classes(data, None, merge=True)).with_article == "a ship"


def test_a_kind_follows_the_main_word():
    names = ["Vehicle Lot", "Aircraft Hangar", "Tank car", "Truck Tractor w/ Liquid Tank", "carrot"]
    assert list(map(kind_of, names)) == [Kind.STRUCTURE, Kind.STRUCTURE, Kind.TRAIN, Kind.VEHICLE, None]


def test_different_names_keep_different_keys():
    names = ["1.0", "10", "Truck", "Truck Tractor", "Truck w/Box", "машина", "лодка", "-", "?"]
    assert len(set(map(class_key, names))) == len(names)
