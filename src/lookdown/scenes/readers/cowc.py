"""COWC (Mundhenk et al. 2016): each car is one coloured pixel in `NAME_Annotated_Cars.png`."""

import re
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.progress import track
from lookdown.scenes.imagery.photo import opened, strips
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.pairing import pair_all

GSD_M = 0.15
_CAR_SIDE_M = 3.0
_MASK = re.compile(r"_Annotated_(Cars|Negatives)$", re.I)
_MAX_MARKED_SHARE = 0.05


def recognises(folder: Folder) -> bool:
    """Whether the folder holds a mask of cars."""
    return bool(_car_masks(folder))


def read(folder: Folder) -> Labels:
    """Each car becomes a 3 m box around its pixel."""
    masks = {path for path in folder.images if _MASK.search(path.stem)}
    scenes = [path for path in folder.images if path not in masks]
    mask_of = pair_all(folder, _car_masks(folder), scenes, ending="_annotated_cars")
    images = []
    centres_by_image = []
    for path, mask in track(mask_of.items(), "Reading car masks", len(mask_of)):
        size, found = car_pixels(mask)
        centres_by_image.append(found)
        entry = ImageEntry(
            path, folder.split(path), source=path.stem, gsd_m=GSD_M, stated_size=size, stated_in=str(mask)
        )
        images.append(entry)
    centres = np.concatenate([np.zeros((0, 2), np.int64), *centres_by_image])
    image_of = np.repeat(np.arange(len(images)), np.array([*map(len, centres_by_image)], np.int64))
    half_px = _CAR_SIDE_M / GSD_M / 2
    return Labels(
        classes=["car"],
        category_ids=[1],
        images=images,
        image_of=image_of,
        boxes=np.hstack([centres - half_px, centres + half_px]),
        class_of=np.zeros(len(centres), np.int64),
        where=lambda row: f"{images[image_of[row]].stated_in}, pixel {centres[row, 0]},{centres[row, 1]}",
        accounted_for=masks,
    )


def _car_masks(folder: Folder) -> list[Path]:
    return [path for path in folder.annotations(".png") if path.stem.lower().endswith("_annotated_cars")]


def car_pixels(mask: Path) -> tuple[tuple[int, int], np.ndarray]:
    """The mask's size, and [N, 2] x and y of its coloured pixels. Alpha has stray values, so it is unused."""
    found = []
    with opened(mask) as image:
        for top, part in strips(image):
            strip = np.asarray(part)
            if np.count_nonzero(strip) > max(_MAX_MARKED_SHARE * strip.size, image.width):
                raise LookdownError(f"{mask} is not one coloured pixel a car on black. Give COWC's own mask.")
            ys, xs = np.divmod(np.unique(np.flatnonzero(strip.ravel() != 0) // 3), image.width)
            found.append(np.stack([xs, ys + top], axis=1))
        return image.size, np.concatenate(found)
