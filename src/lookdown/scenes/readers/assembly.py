"""From a reader's table to scenes: images opened, boxes clipped, and a record of all that changed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import FileRaster
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.orientation import stated_boxes
from lookdown.scenes.readers.tidying import duplicates, inside_ignored_regions, one_spelling_each
from lookdown.scenes.readers.unread import unread_files
from lookdown.scenes.scene import Scene
from lookdown.scenes.sources import sources_by_prefix

_ROUNDING_PX = 0.01


def assemble(name: str, format: str, folder: Folder, labels: Labels, rasters: list[FileRaster]) -> Dataset:
    """The data set that a reader's labels describe. `rasters` holds each of their images, opened."""
    if len(labels.boxes) > 1 and not labels.normalised and 0 < labels.boxes.max() < 2:
        raise LookdownError(
            f"{labels.where(0)}: all boxes seem to be shares of the image's size. Give pixels."
        )
    for image, raster in zip(labels.images, rasters, strict=True):
        _check_size(image, raster)
    labels = one_spelling_each(labels)
    image_sizes = np.array([(raster.width, raster.height) for raster in rasters], float)[labels.image_of]
    stated = stated_boxes(labels, image_sizes)
    boxes = stated.upright.clip(0, np.tile(image_sizes, 2)).astype(np.float32)

    faults = {
        "box has no area": ~_has_area(stated.upright),
        "box is outside its image": ~_has_area(boxes),
        "box is a duplicate": duplicates(labels, stated),
        "box is inside an ignored region": inside_ignored_regions(labels, boxes),
    }
    skipped = list(labels.skipped)
    kept = np.ones(len(boxes), bool)
    for reason, faulty in faults.items():
        skipped += _reported(labels, kept & faulty, reason)
        kept &= ~faulty
    crosses_edge = kept & (abs(boxes - stated.upright) > _ROUNDING_PX).any(axis=1)

    everything = replace(
        Detections.of(boxes, labels.class_of),
        outline_areas=labels.outline_areas,
        oriented=stated.oriented,
        track_ids=labels.track_ids,
    )
    truths = _by_image(labels, everything, kept & ~labels.ignored_mask)
    ignored = _by_image(labels, everything, kept & labels.ignored_mask)
    return Dataset(
        name=name,
        format=format,
        classes=labels.classes,
        category_ids=labels.category_ids,
        scenes=_scenes(folder, labels.images, rasters, truths, ignored),
        skipped=skipped + unread_files(folder, labels),
        clipped=_reported(labels, crosses_edge, "box crosses the image's edge"),
        notes=labels.notes,
    )


def _scenes(
    folder: Folder,
    images: Sequence[ImageEntry],
    rasters: Sequence[FileRaster],
    truths: Sequence[Detections],
    ignored: Sequence[Detections],
) -> list[Scene]:
    names = [folder.name(image.path) for image in images]
    sources = [image.source or "" for image in images]
    if not all(sources):
        guesses = sources_by_prefix(names, [image.split for image in images])
        sources = [source or guess for source, guess in zip(sources, guesses, strict=True)]
    return [
        Scene(
            id=image.path.stem if image.id is None else image.id,
            name=names[number],
            source=sources[number],
            raster=rasters[number],
            truth=truths[number],
            ignored=ignored[number],
            gsd_m=image.gsd_m or rasters[number].image.gsd_m,
            split=image.split,
            frame=image.frame,
            view_angle_deg=rasters[number].image.view_angle_deg,
        )
        for number, image in enumerate(images)
    ]


def _check_size(image: ImageEntry, raster: FileRaster) -> None:
    if image.stated_size is None or image.stated_size == (raster.width, raster.height):
        return
    width, height = image.stated_size
    turned = (height, width) == (raster.width, raster.height)
    cause = "turned, perhaps by its EXIF orientation," if turned else "resized"
    raise LookdownError(
        f"{image.path} is {raster.width} x {raster.height} px, but {image.stated_in} says "
        f"{width:g} x {height:g}. If it was {cause} after labelling, use the "
        "image as it was labelled. If the boxes do fit it, correct the stated size."
    )


def _has_area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])


def _reported(labels: Labels, chosen: np.ndarray, reason: str) -> list[Skipped]:
    return [Skipped(labels.where(row), reason) for row in np.flatnonzero(chosen).tolist()]


def _by_image(labels: Labels, everything: Detections, chosen: np.ndarray) -> list[Detections]:
    """The chosen boxes of each image, in the order of the labels."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(labels.image_of[rows], kind="stable")]
    in_order = everything[rows]
    starts = np.searchsorted(labels.image_of[rows], np.arange(len(labels.images) + 1)).tolist()
    nothing = in_order[:0]
    return [in_order[start:stop] if stop > start else nothing for start, stop in pairwise(starts)]
