"""From a reader's table to scenes: images opened, boxes clipped, and a record of all that changed."""

from dataclasses import replace

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import FileRaster, open_rasters
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.scene import Scene
from lookdown.scenes.sources import sources_by_prefix

_ROUNDING_PX = 0.01


def assemble(name: str, format: str, folder: Folder, labels: Labels) -> Dataset:
    if len(labels.boxes) > 1 and not labels.normalised and 0 < labels.boxes.max() < 2:
        raise LookdownError(
            f"{labels.where(0)}: all boxes seem to be shares of the image's size. Give pixels."
        )
    rasters = open_rasters([image.path for image in labels.images])
    for image, raster in zip(labels.images, rasters, strict=True):
        _check_size(image, raster)
    boxes, kept, skipped, clipped = _clip(labels, rasters)
    ignored = labels.ignored_mask
    truths, regions = (_by_image(labels, boxes, kept & mask) for mask in (~ignored, ignored))
    scenes = _scenes(folder, labels.images, rasters, truths, regions)
    skipped = labels.skipped + skipped + _unused_images(folder, labels)
    return Dataset(name, format, labels.classes, labels.category_ids, scenes, skipped, clipped)


def _scenes(
    folder: Folder,
    images: list[ImageEntry],
    rasters: list[FileRaster],
    truths: list[Detections],
    regions: list[Detections],
) -> list[Scene]:
    names = [folder.name(image.path) for image in images]
    sources = [image.source or "" for image in images]
    if not all(sources):
        guesses = sources_by_prefix(names, [image.split for image in images])
        sources = [source or guess for source, guess in zip(sources, guesses, strict=True)]
    return [
        Scene(
            id=image.path.stem if image.id is None else image.id,
            name=name,
            source=source,
            raster=raster,
            truth=truth,
            ignored=region,
            gsd_m=image.gsd_m or raster.image.gsd_m,
            split=image.split,
        )
        for image, name, source, raster, truth, region in zip(
            images, names, sources, rasters, truths, regions, strict=True
        )
    ]


def _check_size(image: ImageEntry, raster: FileRaster) -> None:
    if image.stated_size in (None, (raster.width, raster.height)):
        return
    assert image.stated_size is not None
    turned = image.stated_size == (raster.height, raster.width)
    cause = "turned, perhaps by its EXIF orientation," if turned else "resized"
    raise LookdownError(
        f"{image.path} is {raster.width} x {raster.height} px, but {image.stated_in} says "
        f"{image.stated_size[0]:g} x {image.stated_size[1]:g}. If it was {cause} after labelling, use the "
        "image as it was labelled. If the boxes do fit it, correct the stated size."
    )


def _clip(
    labels: Labels, rasters: list[FileRaster]
) -> tuple[np.ndarray, np.ndarray, list[Skipped], list[Skipped]]:
    """The boxes inside their images, which of them are left, and the notes on skipping and clipping."""
    limits = np.array([(raster.width, raster.height) * 2 for raster in rasters], float)[labels.image_of]
    stated = labels.boxes * limits if labels.normalised else labels.boxes
    boxes = stated.clip(0, limits).astype(np.float32)
    sized, kept = _has_area(stated), _has_area(boxes)
    changed = kept & (abs(boxes - stated) > _ROUNDING_PX).any(axis=1)

    def notes(mask: np.ndarray, reason: str) -> list[Skipped]:
        return [Skipped(labels.where(row), reason) for row in np.flatnonzero(mask).tolist()]

    skipped = notes(~sized, "box has no area") + notes(sized & ~kept, "box is outside its image")
    return boxes, kept, skipped, notes(changed, "box crosses the image's edge")


def _has_area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])


def _by_image(labels: Labels, boxes: np.ndarray, mask: np.ndarray) -> list[Detections]:
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(labels.image_of[rows], kind="stable")]
    everything = Detections.of(boxes[rows], labels.class_of[rows])
    if labels.outline_areas is not None:
        everything = replace(everything, outline_areas=labels.outline_areas[rows])
    edges = np.searchsorted(labels.image_of[rows], np.arange(len(labels.images) + 1)).tolist()
    return [everything[edges[index] : edges[index + 1]] for index in range(len(labels.images))]


def _unused_images(folder: Folder, labels: Labels) -> list[Skipped]:
    if folder.only:
        return []
    known = labels.skipped_images | {image.path for image in labels.images}
    return [Skipped(str(path), "image has no annotations") for path in folder.images if path not in known]
