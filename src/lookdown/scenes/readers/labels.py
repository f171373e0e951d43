"""What every reader returns: a list of images and one table of all their boxes."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.folder import read_text


@dataclass
class ImageEntry:
    path: Path
    split: str | None = None
    source: str | None = None
    """Set where the format says what a source scene is."""
    gsd_m: float | None = None
    id: int | str | None = None
    stated_size: tuple[float, float] | None = None
    """Width and height, where the annotations give them."""
    stated_in: str = ""


@dataclass
class Labels:
    classes: list[str]
    category_ids: list[int]
    images: list[ImageEntry]
    image_of: np.ndarray
    """[N]: each box's index into `images`."""
    boxes: np.ndarray
    """[N, 4] xyxy, not yet clipped."""
    class_of: np.ndarray
    """[N]: indices into `classes`, or ANY_CLASS."""
    where: Callable[[int], str]
    """The file, and the line or record, of a box."""
    ignored: np.ndarray | None = None
    outline_areas: np.ndarray | None = None
    normalised: bool = False
    """True when boxes are in shares of their image's size."""
    skipped: list[Skipped] = field(default_factory=list)
    skipped_images: set[Path] = field(default_factory=set)
    """Image files that need no further mention: masks, or those already in `skipped`."""

    @property
    def ignored_mask(self) -> np.ndarray:
        return np.zeros(len(self.boxes), bool) if self.ignored is None else self.ignored


def classes_by_name(names: Sequence[str]) -> tuple[list[str], list[int], np.ndarray]:
    """Classes, category ids and each box's class, for formats that only name them."""
    classes = sorted(set(names))
    index = {name: number for number, name in enumerate(classes)}
    return classes, list(range(1, len(classes) + 1)), np.array([index[name] for name in names], np.int64)


def hulls(points: np.ndarray) -> np.ndarray:
    """The upright boxes around polygons given as [N, 2K] rows of x, y, x, y."""
    xs, ys = points[:, 0::2], points[:, 1::2]
    return np.stack([xs.min(axis=1), ys.min(axis=1), xs.max(axis=1), ys.max(axis=1)], axis=1)


def stated_gsd_m(value: Any, where: str) -> float | None:
    if value is None or str(value).strip().lower() in ("", "null", "none"):
        return None
    try:
        if 0 < float(value) < math.inf:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise LookdownError(f"{where}: gsd is {value!r}. Give metres a pixel, such as 0.15, or null.")


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(read_text(path), object_hook=object_hook)
    except json.JSONDecodeError as error:
        raise LookdownError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Correct it there, or export the file again if it is cut off."
        ) from error
    except (RecursionError, ValueError) as error:
        raise LookdownError(
            f"{path} nests too deeply or holds a number of thousands of digits. Export the file again."
        ) from error


def join(parts: list[Labels]) -> Labels:
    """Files are matched by class name, since each may number its classes differently."""
    _refuse_repeats([image for part in parts for image in part.images])
    # Results are written for the test file, so its ids prevail.
    by_rank = sorted(parts, key=lambda part: any(image.split == "test" for image in part.images[:1]))
    ids = {name: id for part in by_rank for name, id in zip(part.classes, part.category_ids, strict=True)}
    classes = sorted(ids, key=lambda name: (ids[name], name))
    first_images = np.cumsum([0, *(len(part.images) for part in parts)])
    first_rows = np.cumsum([0, *(len(part.boxes) for part in parts)])
    areas = [part.outline_areas for part in parts if part.outline_areas is not None]

    def where(row: int) -> str:
        file = int(np.searchsorted(first_rows, row, side="right")) - 1
        return parts[file].where(row - first_rows[file])

    return Labels(
        classes=classes,
        category_ids=[ids[name] for name in classes],
        images=[image for part in parts for image in part.images],
        image_of=np.concatenate([part.image_of + first_images[n] for n, part in enumerate(parts)]),
        boxes=np.concatenate([part.boxes for part in parts]),
        class_of=np.concatenate([np.array([*map(classes.index, p.classes)], int)[p.class_of] for p in parts]),
        ignored=np.concatenate([part.ignored_mask for part in parts]),
        outline_areas=np.concatenate(areas) if areas else None,
        where=where,
        skipped=[note for part in parts for note in part.skipped],
    )


def _refuse_repeats(images: list[ImageEntry]) -> None:
    seen: dict[Path, ImageEntry] = {}
    for image in images:
        first = seen.setdefault(image.path, image)
        if first is not image:
            raise LookdownError(
                f"{image.path} is listed in {first.stated_in} and again in {image.stated_in}. "
                "List each image once, or give one annotation file as DATA."
            )
