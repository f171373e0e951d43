"""Joining the labels of several annotation files, such as one for each split."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.labels import ImageEntry, Labels


def read_and_join(
    folder: Folder, files: list[Path], read_file: Callable[[Path, ImageIndex], Labels], kind: str
) -> Labels:
    """The labels of all the files. `kind` names their format in the error for there being none."""
    if not files:
        raise LookdownError(f"{folder.root} has no {kind} file. Name the file, or drop --format.")
    index = ImageIndex(folder)
    return _join([read_file(path, index) for path in files])


def _join(parts: list[Labels]) -> Labels:
    """One table from several. Classes are matched by name, since each file may number them differently."""
    images = [image for part in parts for image in part.images]
    _refuse_repeats(images)
    # Results are written for the test file, so its ids prevail.
    test_last = sorted(parts, key=lambda part: any(image.split == "test" for image in part.images[:1]))
    ids = {name: id for part in test_last for name, id in zip(part.classes, part.category_ids, strict=True)}
    classes = sorted(ids, key=lambda name: (ids[name], name))
    first_images = np.cumsum([0, *(len(part.images) for part in parts[:-1])])
    first_rows = np.cumsum([0, *(len(part.boxes) for part in parts[:-1])])
    areas = [part.outline_areas for part in parts if part.outline_areas is not None]

    def where(row: int) -> str:
        file = int(np.searchsorted(first_rows, row, side="right")) - 1
        return parts[file].where(row - first_rows[file])

    return Labels(
        classes=classes,
        category_ids=[ids[name] for name in classes],
        images=images,
        image_of=np.concatenate(
            [part.image_of + first for part, first in zip(parts, first_images, strict=True)]
        ),
        boxes=np.concatenate([part.boxes for part in parts]),
        class_of=np.concatenate([_renumbered(part, classes) for part in parts]),
        where=where,
        ignored=np.concatenate([part.ignored_mask for part in parts]),
        outline_areas=np.concatenate(areas) if areas else None,
        rotations_deg=_rotations(parts),
        polygons=[
            polygons._replace(rows=polygons.rows + first)
            for part, first in zip(parts, first_rows, strict=True)
            for polygons in part.polygons
        ],
        skipped=[note for part in parts for note in part.skipped],
        accounted_for={path for part in parts for path in part.accounted_for or ()},
    )


def _renumbered(part: Labels, classes: list[str]) -> np.ndarray:
    new_numbers = np.array([classes.index(name) for name in part.classes], np.int64)
    return new_numbers[part.class_of]


def _rotations(parts: list[Labels]) -> np.ndarray | None:
    if all(part.rotations_deg is None for part in parts):
        return None
    unstated = [np.full(len(part.boxes), np.nan) for part in parts]
    stated = [part.rotations_deg for part in parts]
    return np.concatenate([nan if each is None else each for each, nan in zip(stated, unstated, strict=True)])


def _refuse_repeats(images: list[ImageEntry]) -> None:
    seen: dict[Path, str] = {}
    for image in images:
        if image.path in seen:
            raise LookdownError(
                f"{image.path} is listed in {seen[image.path]} and again in {image.stated_in}. If one entry "
                "means another image of that name, restore that image. Otherwise list each image once, or "
                "give one annotation file as DATA."
            )
        seen[image.path] = image.stated_in
