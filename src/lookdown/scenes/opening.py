"""Open DATA, whatever its format, or loose image files."""

import gc
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lookdown import progress
from lookdown.errors import LookdownError
from lookdown.scenes import splits
from lookdown.scenes.chipping import CroppedRaster
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset, SceneList
from lookdown.scenes.rasters import FileRaster, open_rasters
from lookdown.scenes.readers import (
    coco,
    cowc,
    cowc_m,
    cvat,
    dota,
    label_studio,
    mot,
    unlabelled,
    visdrone,
    visdrone_video,
    voc,
    xview,
    yolo,
)
from lookdown.scenes.readers.assembly import assemble
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.unread import unknown_files
from lookdown.scenes.readers.yolo_config import YAML_SUFFIXES, Config, find_config
from lookdown.scenes.readers.yolo_layout import DescribedFolder
from lookdown.scenes.scene import Scene
from lookdown.scenes.sources import sources_by_pattern

FORMATS = {
    "coco": coco,
    "yolo": yolo,
    "voc": voc,
    "cvat": cvat,
    "label-studio": label_studio,
    "xview": xview,
    "cowc": cowc,
    "cowc-m": cowc_m,
    "visdrone": visdrone,
    "dota": dota,
    "mot": mot,
    "visdrone-video": visdrone_video,
    "images": unlabelled,
}
_FORMATS_WITH_YAML = ("yolo", "dota")
_VIDEO_FORMATS = ("mot", "visdrone-video")
"""Their rows look like VisDrone's for stills, so they are known by their folders, and come first."""
_SPLIT_NAMES = {"train": "train", "validation": "validation", "val": "validation", "test": "test"}


def open_data(
    path: str | Path,
    *,
    format: str | None = None,
    gsd_m: float | None = None,
    classes: Sequence[str] | None = None,
    merge_classes: bool = False,
    group_by: str | None = None,
    bands: Sequence[int] | None = None,
    white_level: float | None = None,
    split: str | None = None,
) -> Dataset:
    """Read a folder or an annotation file. Of the images, only headers are read, unless a split is made.

    `split` keeps only the "train", "validation" or "test" scenes, as every command divides them.
    """
    _check_gsd(gsd_m)
    if split is not None and split not in _SPLIT_NAMES:
        raise LookdownError(f"There is no split {split!r}. Choose from: train, validation, test.")
    try:
        with no_garbage_collection():
            dataset = _read(str(path), format, bands, white_level)
    except OSError as error:
        raise LookdownError(
            f"{error.filename or path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from error
    scenes = dataset.scenes
    if gsd_m:
        scenes = [replace(scene, gsd_m=gsd_m) for scene in scenes]
    if group_by:
        sources = sources_by_pattern([scene.name for scene in scenes], group_by)
        scenes = [replace(scene, source=source) for scene, source in zip(scenes, sources, strict=True)]
    dataset = select_classes(replace(dataset, scenes=scenes), classes, merge_classes)
    return dataset if split is None else _one_split(dataset, _SPLIT_NAMES[split])


def open_images(
    paths: Iterable[str | Path],
    *,
    gsd_m: float | None = None,
    bands: Sequence[int] | None = None,
    white_level: float | None = None,
) -> list[Scene]:
    """A scene for each file, and for each image in each folder."""
    _check_gsd(gsd_m)
    names = [name for path in paths for name in _image_names(path)]
    rasters = open_rasters([Path(name) for name in names], bands=bands, white_level=white_level)
    return SceneList(
        Scene(
            id=name,
            name=name,
            source=name,
            raster=raster,
            gsd_m=gsd_m or raster.image.gsd_m,
            view_angle_deg=raster.image.view_angle_deg,
        )
        for name, raster in zip(names, rasters, strict=True)
    )


def check_images(scenes: Iterable[Scene]) -> None:
    """Raise for an image that is gone or cut off. Sizes were compared when the data was opened."""
    rasters = [scene.raster for scene in scenes]
    while any(isinstance(raster, CroppedRaster) for raster in rasters):
        rasters = [raster.whole if isinstance(raster, CroppedRaster) else raster for raster in rasters]
    images = dict.fromkeys(raster.image for raster in rasters if isinstance(raster, FileRaster))
    for image in progress.track(images, "Checking images", len(images)):
        image.check()


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Parsing makes millions of containers and no cycles, so the collector's passes would find nothing."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _read(given: str, format: str | None, bands: Sequence[int] | None, white_level: float | None) -> Dataset:
    path = Path(given)
    if not path.exists():
        raise LookdownError(f"{given} does not exist. Give a data set's folder or its annotation file.")
    format = format and format.lower()
    if format and format not in FORMATS:
        raise LookdownError(f"There is no format {format}. Choose from: {', '.join(FORMATS)}.")
    if path.is_file() and path.suffix.lower() in YAML_SUFFIXES:
        folder: Folder = DescribedFolder(Config.read(path))
        format = format or ("dota" if dota.recognises(folder) and not yolo.recognises(folder) else "yolo")
    else:
        folder = Folder(path)
        format = format or _recognise(given, folder)
        if format in _FORMATS_WITH_YAML and not folder.only and (config := find_config(folder)):
            folder = DescribedFolder(Config.read(config))
    labels = FORMATS[format].read(folder)
    if not labels.images:
        raise LookdownError(
            f"{given} has no images that go with {format} labels. Give the folder that holds both, "
            "or choose another --format."
        )
    rasters = open_rasters([image.path for image in labels.images], bands=bands, white_level=white_level)
    dataset = assemble(path.resolve().name, format, folder, labels, rasters)
    # A file that lists several splits is a whole data set, and its training images must not be scored.
    single_file = folder.only is not None and len({image.split for image in labels.images} - {None}) <= 1
    return replace(dataset, labelled=format != "images", single_file=single_file, path=given)


def _recognise(given: str, folder: Folder) -> str:
    found = [format for format, reader in FORMATS.items() if reader.recognises(folder)]
    found = [format for format in found if format != "images"] or found
    found = [format for format in found if format in _VIDEO_FORMATS] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise LookdownError(f"{given} holds {' and '.join(found)} labels. Choose one: --format {found[0]}")
    if folder.only is None and not folder.images:
        raise _no_images(given, folder)
    suspect = folder.only or unlabelled.possible_labels(folder)[0]
    raise LookdownError(
        f"{suspect} is in no label format that lookdown knows. Name the format to hear what is wrong with "
        f"it (--format {', '.join(FORMATS)}); with --format images, a folder's labels are passed over."
    )


def _one_split(dataset: Dataset, name: str) -> Dataset:
    """Data that is wholly that split, such as `test.json`, is not divided again."""
    if all(scene.split == name for scene in dataset.scenes):
        return dataset
    parts = splits.split(dataset)
    scenes = {"train": parts.train, "validation": parts.validation, "test": parts.test}[name]
    return replace(dataset, scenes=[replace(scene, split=name) for scene in scenes])


def _image_names(path: str | Path) -> list[str]:
    if not Path(path).exists():
        raise LookdownError(f"{path} does not exist. Give an image, or a folder of images.")
    if not Path(path).is_dir():
        return [str(path)]
    folder = Folder(Path(path))
    if not folder.images:
        raise _no_images(path, folder)
    if unread := unknown_files(folder):
        progress.say(
            f"Files of a kind that lookdown does not read: {len(unread)}, such as {unread[0].where}."
        )
    return [str(image) for image in sorted(folder.images)]


def _no_images(path: str | Path, folder: Folder) -> LookdownError:
    unread = unknown_files(folder)
    fix = f"Convert files such as {unread[0].where}." if unread else "Give a folder that has."
    return LookdownError(f"{path} has no images that lookdown reads, such as JPEG, PNG or TIFF. {fix}")


def _check_gsd(gsd_m: float | None) -> None:
    if gsd_m is not None and not 0 < gsd_m < math.inf:
        raise LookdownError(f"--gsd is {gsd_m}. Give metres a pixel, above 0, such as 0.15.")
