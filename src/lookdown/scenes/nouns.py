"""What class names mean: how their spellings compare, what kind of thing each is, and what to call them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np

from lookdown.scenes.dataset import Dataset


class Noun(NamedTuple):
    """A word for the targets, in lower case, for reports and messages."""

    singular: str
    plural: str

    def counted(self, count: int) -> str:
        """The count with the right form of the word, as in "1 boat" and "1,200 boats"."""
        return f"{count:,} {self.singular if count == 1 else self.plural}"

    @property
    def with_article(self) -> str:
        """As in "a boat" and "an aircraft"."""
        return f"an {self.singular}" if self.singular[0] in "aeiou" else f"a {self.singular}"


TARGET = Noun("target", "targets")
MERGED_VEHICLES = "vehicle"


class Kind(Enum):
    """A family of classes that may stand in for one another when classes are merged."""

    VEHICLE = Noun("vehicle", "vehicles")
    CYCLE = Noun("cycle", "cycles")
    BOAT = Noun("boat", "boats")
    AIRCRAFT = Noun("aircraft", "aircraft")
    TRAIN = Noun("rail vehicle", "rail vehicles")
    PERSON = Noun("person", "people")
    ANIMAL = Noun("animal", "animals")
    STRUCTURE = TARGET
    """Buildings, courts and the like. They differ too much to stand in for one another."""

    @property
    def noun(self) -> Noun:
        """The word for a mix of this kind's classes."""
        return self.value


_WORDS_OF_KIND = {
    Kind.VEHICLE: "vehicle car automobile auto sedan saloon hatchback coupe suv jeep taxi van minivan pickup "
    "truck lorry semi trailer bus minibus coach camper caravan motorhome ambulance tractor excavator "
    "bulldozer loader grader forklift humvee",
    Kind.CYCLE: "cycle bicycle bike motorcycle motorbike motor moped scooter tricycle rickshaw cyclist",
    Kind.BOAT: "boat ship vessel watercraft motorboat sailboat speedboat tugboat tug barge ferry yacht "
    "warship destroyer frigate submarine kayak canoe jetski dinghy",
    Kind.AIRCRAFT: "aircraft plane airplane aeroplane airliner jet helicopter glider bomber fighter drone",
    Kind.TRAIN: "train locomotive railcar tram",
    Kind.PERSON: "person pedestrian human swimmer soldier",
    Kind.ANIMAL: "animal bird cat dog horse sheep cow cattle elephant bear zebra giraffe deer",
    Kind.STRUCTURE: "building house hut tent shed hangar facility site lot helipad airport runway bridge "
    "overpass roundabout harbor harbour dam court field diamond stadium pool container crane pylon tower "
    "chimney windmill turbine tree",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS_OF_KIND.items() for word in words.split()}
# Names whose last word misleads or says nothing, written as `class_key` gives them. Most are xView's.
_KIND_OF_NAME = {
    "railwayvehicle": Kind.TRAIN,
    "railvehicle": Kind.TRAIN,
    "cargocar": Kind.TRAIN,
    "flatcar": Kind.TRAIN,
    "tankcar": Kind.TRAIN,
    "oiltanker": Kind.BOAT,
    "aircraftcarrier": Kind.BOAT,
    "cementmixer": Kind.VEHICLE,
    "reachstacker": Kind.VEHICLE,
    "straddlecarrier": Kind.VEHICLE,
    "mobilecrane": Kind.VEHICLE,
    "storagetank": Kind.STRUCTURE,
    "hotdog": None,
    "teddybear": None,
}
_WHOLE_KINDS = {
    "vehicle",
    "roadvehicle",
    "boat",
    "ship",
    "vessel",
    "watercraft",
    "aircraft",
    "person",
    "animal",
}
# Other spellings of one class. The first five are xView's own, beside those of Ultralytics' xView.yaml.
_SAME_AS = {
    "passengercargoplane": "cargoplane",
    "trucktractorwboxtrailer": "truckwbox",
    "trucktractorwflatbedtrailer": "truckwflatbed",
    "trucktractorwliquidtank": "truckwliquid",
    "cargocontainercar": "cargocar",
    "aeroplane": "airplane",
    "plane": "airplane",
    "motorbike": "motorcycle",
    "harbour": "harbor",
}
_PLACEHOLDER = re.compile(r"(class|label|category|cls|id|object|obj|item|target|thing|foreground)?\d*")
_CATCH_ALLS = {"other", "unknown", "misc", "unclassified"}
_IRREGULAR_PLURALS = {
    "person": "people",
    "aircraft": "aircraft",
    "watercraft": "watercraft",
    "sheep": "sheep",
    "cattle": "cattle",
    "deer": "deer",
    "bus": "buses",
    "minibus": "minibuses",
}
_SINGULAR_OF = {plural: singular for singular, plural in _IRREGULAR_PLURALS.items()}


@cache
def class_key(name: str) -> str:
    """Equal for spellings of one name: `Small-Vehicle`, `small vehicle`, `small_vehicles`, `SmallVehicle`."""
    # A space stays between two numbers, so that 1.0 is not 10.
    key = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(_words(name))) or name.strip()
    return _SAME_AS.get(key, key)


def is_placeholder(name: str) -> bool:
    """Whether a name says nothing of what the class is, as with `0`, `class_1`, `LABEL_0` and `object`."""
    return bool(_PLACEHOLDER.fullmatch(class_key(name)))


def is_catch_all(name: str) -> bool:
    """Whether a class holds what its neighbours do not, as `other` and `unknown` do."""
    return class_key(name) in _CATCH_ALLS


def names_a_whole_kind(name: str) -> bool:
    """Whether a name covers all of its kind, as `vehicle` and `aircraft` do, and `car` does not."""
    return class_key(name) in _WHOLE_KINDS


@cache
def kind_of(name: str) -> Kind | None:
    """The kind of a class, by its main word: `Cargo Truck` is a vehicle, and `Vehicle Lot` is not."""
    if class_key(name) in _KIND_OF_NAME:
        return _KIND_OF_NAME[class_key(name)]
    return _KIND_OF_WORD.get(main_word(name))


def main_word(name: str) -> str:
    """The word that says what a class is: the last, leaving aside numbers and a part such as `w/ Box`."""
    main_part = re.split(r"(?i)[\s_-]w/|[\s_-]with[\s_-]|\s*\(", name)[0]
    words = [word for word in _words(main_part) if not word.isdigit() and word not in _CATCH_ALLS]
    # Some words are written in two parts: pick-up, motor bike, air plane.
    if "".join(words[-2:]) in _KIND_OF_WORD:
        return "".join(words[-2:])
    return words[-1] if words else ""


def common_kind(classes: Iterable[str]) -> Kind | None:
    """The kind of all these classes, if they have one. Cycles among road vehicles count as vehicles."""
    kinds = {kind_of(name) for name in classes if not is_catch_all(name)}
    if kinds == {Kind.VEHICLE, Kind.CYCLE}:
        return Kind.VEHICLE
    return kinds.pop() if len(kinds) == 1 else None


def noun_for(classes: Iterable[str]) -> Noun:
    """Their own word if the classes share one, else their kind's, else "target"."""
    classes = list(classes)
    kind = common_kind(classes)
    words = {main_word(name) for name in classes}
    if kind is not None and kind is not Kind.STRUCTURE:
        word = words.pop() if len(words) == 1 else ""
        return _noun(word) if _KIND_OF_WORD.get(word) is kind else kind.noun
    names = {" ".join(_words(name)) for name in classes}
    if len(names) == 1 and not (is_placeholder(classes[0]) or is_catch_all(classes[0])):
        name = names.pop()
        # Codes such as `b52` and `tgt`, and words of other scripts, do not take an English plural.
        if re.fullmatch(r"[a-z]{3,}( [a-z]{2,})*", name) and re.search("[aeiou]", name):
            return _noun(name)
    return TARGET


def merged_name(classes: Sequence[str]) -> str:
    """The name of the one class that these become: `vehicle` for any road classes, or else their noun."""
    return MERGED_VEHICLES if common_kind(classes) is Kind.VEHICLE else noun_for(classes).singular


def noun_of(dataset: Dataset) -> Noun:
    """The noun for a data set's targets. A class that is listed but has no box does not count."""
    return noun_for(classes_in_use(dataset) or dataset.original_classes or dataset.classes)


def classes_in_use(dataset: Dataset) -> list[str]:
    """The classes that have at least one box. Of merged data, they are the classes that were merged."""
    truths = [scene.truth for scene in dataset.scenes if len(scene.truth)]
    if not truths:
        return []
    if not dataset.merged:
        return [dataset.classes[label] for label in np.unique(np.concatenate([t.labels for t in truths]))]
    unmerged = [truth.unmerged_labels for truth in truths if truth.unmerged_labels is not None]
    if len(unmerged) < len(truths):
        return list(dataset.original_classes or dataset.classes)
    return [dataset.original_classes[label] for label in np.unique(np.concatenate(unmerged))]


def _words(name: str) -> list[str]:
    """In lower case, with the last one made singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)", " ", unicodedata.normalize("NFC", name))
    words = [word for word in re.split(r"[\s_\-/.,:;()]+", spaced.casefold()) if word]
    return [*words[:-1], _singular(words[-1])] if words else []


def _singular(word: str) -> str:
    if word in _SINGULAR_OF:
        return _SINGULAR_OF[word]
    if len(word) < 4 or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    return word.removesuffix("s")


def _noun(singular: str) -> Noun:
    if singular in _IRREGULAR_PLURALS:
        return Noun(singular, _IRREGULAR_PLURALS[singular])
    if re.search("[^aeiou]y$", singular):
        return Noun(singular, singular[:-1] + "ies")
    return Noun(singular, singular + ("es" if singular.endswith(("s", "x", "ch", "sh")) else "s"))
