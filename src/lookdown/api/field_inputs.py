"""Opening and checking what `field` is given, before any footage is scored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lookdown.api.loading import opened_with
from lookdown.api.thresholds import own_threshold
from lookdown.detectors.matching import match_classes
from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.boxes import Box, Subject
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.options import DetectorOptions
from lookdown.patches.patch import Patch
from lookdown.results.field import Role
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.units import Size

_FIRST_DETECTOR_ONLY = ("weights", "detector_classes", "imgsz")


class FilmedPrint(NamedTuple):
    """What is known of the print in the footage. Any of it may be unknown."""

    patch: Patch | None
    file_name: str | None
    size: str | None
    placement: str | None

    @property
    def size_m(self) -> tuple[float, float] | None:
        """Its true width and height."""
        return Size(self.size).in_metres if self.size else None


def open_print(file: str | Path | None, size: str | None, placement: str | None) -> FilmedPrint:
    """A patch's file gives the size and placement that are not given."""
    if file:
        patch = Patch.load(Path(file), size=size, kind=placement)
        printed = FilmedPrint(patch, Path(file).name, patch.placement.size, patch.placement.kind)
    else:
        printed = FilmedPrint(None, None, size and Size(size), placement)
    if printed.placement == "strips":
        raise LookdownError(
            "`field` follows one rectangular print, so it cannot score strips. Follow the whole flight with "
            "`lookdown detect --track` instead."
        )
    if printed.placement not in (None, "scene", "vehicle", "ground"):
        raise LookdownError(f"--placement is {placement}. Give vehicle (on the target), ground or scene.")
    return printed


def check_sampling(printed: FilmedPrint, every: int, detector_gsd: float | None) -> None:
    """Of the settings that say which frames are scored, and at what scale."""
    if every < 1:
        raise LookdownError(f"--every is {every}. Give 1 to score every frame, or more to skip some.")
    if detector_gsd is not None and not 0 < detector_gsd < 100:
        raise LookdownError(f"--detector-gsd is {detector_gsd}. Give metres a pixel, such as 0.15.")
    if detector_gsd and printed.size_m is None:
        raise LookdownError(
            "--detector-gsd takes its scale from the print. Give its true --size, such as 4ft."
        )


def check_bare_footage(files: Sequence[FootageFile], boxes: Mapping[FootageFile, Sequence[Box]]) -> None:
    """The target is judged by its box where it is bare, so it must be judged by its box under the print."""

    def has_target_box(file: FootageFile) -> bool:
        return any(box.subject is Subject.TARGET for box in boxes.get(file, ()))

    bare_files = [file for file in files if file.role is Role.BARE]
    for file in bare_files:
        if not has_target_box(file):
            raise LookdownError(
                f"--bare: nothing says where the target is in {file.name}. "
                f"Add a row to --boxes, such as {file.name},0,vehicle,935,515,50,44."
            )
    if bare_files and not any(has_target_box(file) for file in files if file.role is Role.PATCH):
        raise LookdownError(
            "--bare compares the target bare and under the print, so it needs the target's box in the "
            "footage of the print too. Add a row to --boxes whose object is vehicle."
        )


def open_detectors(
    sources: Sequence[Any], classes: Sequence[str] | None, options: DetectorOptions
) -> list[FieldDetector]:
    """Each under a name that holds no path and that no other has."""
    for_others: Any = {name: value for name, value in options.items() if name not in _FIRST_DETECTOR_ONLY}
    unlabelled = Dataset("the footage", "images", [], [], [], labelled=False)
    footage = select_classes(unlabelled, classes, merge=True)
    detectors: dict[str, FieldDetector] = {}
    for source in sources:
        opened, inference = opened_with(source, for_others if detectors else options)
        _, matched = match_classes(opened.model, opened.name, footage, {})
        threshold = own_threshold(opened, options.get("threshold"))
        name = Path(opened.name).name or opened.name
        if name in detectors:
            name = f"{name} ({len(detectors) + 1})"
        detectors[name] = FieldDetector(name, opened, matched, inference, threshold)
    return list(detectors.values())
