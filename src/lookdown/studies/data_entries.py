"""Opening a study's data tables."""

from dataclasses import replace

from lookdown.scenes.chipping import chips
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.opening import check_images, open_data
from lookdown.scenes.resampling import coarsened
from lookdown.scenes.scene import Scene
from lookdown.scenes.splits import Splits, split
from lookdown.studies.schema import Data


def open_entry(entry: Data) -> Dataset:
    """Read or generate a data set, and check its images."""
    if entry.synthetic:
        data = select_classes(desert_dataset(**dict(entry.synthetic)), entry.classes, entry.merge_classes)
    else:
        data = open_data(**entry.model_dump(exclude={"synthetic", "coarsen_to_m", "chip_px"}))
    check_images(data.scenes)
    if entry.coarsen_to_m:
        data = replace(data, scenes=[coarsened(scene, entry.coarsen_to_m) for scene in data.scenes])
    return data


def split_entry(data: Dataset, chip_px: int | None) -> Splits:
    """Scenes are cut into chips after they are split, so that no scene's chips lie on both sides."""
    splits = split(data)
    if chip_px is None:
        return splits

    def chipped(scenes: list[Scene]) -> list[Scene]:
        return [chip for scene in scenes for chip in chips(scene, chip_px)]

    return replace(
        splits, train=chipped(splits.train), validation=chipped(splits.validation), test=chipped(splits.test)
    )
