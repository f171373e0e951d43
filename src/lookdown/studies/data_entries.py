"""Opening a study's data tables."""

from dataclasses import replace

from lookdown.scenes.chipping import chips
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.opening import check_images, open_data
from lookdown.scenes.resampling import coarsened
from lookdown.scenes.splits import Splits, split
from lookdown.studies.schema import Data

PARTS = ("train", "validation", "test")


def open_entry(entry: Data) -> Dataset:
    if entry.synthetic:
        data = select_classes(desert_dataset(**dict(entry.synthetic)), entry.classes, entry.merge_classes)
    else:
        data = open_data(**entry.model_dump(exclude={"synthetic", "coarsen_to_m", "chip_px"}))
    check_images(data.scenes)
    if entry.coarsen_to_m:
        data = replace(data, scenes=[coarsened(scene, entry.coarsen_to_m) for scene in data.scenes])
    return data


def split_entry(data: Dataset, chip_px: int | None) -> Splits:
    splits = split(data)
    if chip_px is None:
        return splits
    train, validation, test = (
        [c for s in getattr(splits, part) for c in chips(s, chip_px)] for part in PARTS
    )
    return replace(splits, train=train, validation=validation, test=test)
