"""Open DATA, whatever its format, or loose image files."""

import gc
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.progress import track
from lookdown.scenes.chipping import CroppedRaster
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.rasters import IMAGE_SUFFIXES, FileRaster, open_rasters
from lookdown.scenes.readers import coco, cowc, cowc_m, dota, unlabelled, visdrone, voc, xview, yolo
from lookdown.scenes.readers.assembly import assemble
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.scene import Scene
from lookdown.scenes.sources import sources_by_pattern

FORMATS = {
    "coco": coco,
    "yolo": yolo,
    "voc": voc,
    "xview": xview,
    "cowc": cowc,
    "cowc-m": cowc_m,
    "visdrone": visdrone,
    "dota": dota,
    "images": unlabelled,
}


def open_data(
    path: str | Path,
    *,
    format: str | None = None,
    gsd_m: float | None = None,
    classes: Sequence[str] | None = None,
    merge_classes: bool = False,
    group_by: str | None = None,
) -> Dataset:
    """Read a folder or an annotation file. Of the images, only headers are read."""
    _check_gsd(gsd_m)
    try:
        with no_garbage_collection():
            dataset = _read(str(path), format)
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
    return select_classes(replace(dataset, scenes=scenes), classes, merge_classes)


def open_images(paths: Iterable[str | Path], *, gsd_m: float | None = None) -> list[Scene]:
    """A scene for each file, and for each image in each folder."""
    _check_gsd(gsd_m)
    names = [name for path in paths for name in _image_names(path)]
    rasters = open_rasters([Path(name) for name in names])
    return [
        Scene(name, name, name, raster, gsd_m=gsd_m or raster.image.gsd_m)
        for name, raster in zip(names, rasters, strict=True)
    ]


def check_images(scenes: Iterable[Scene]) -> None:
    """Raise for an image that is gone or cut off. Sizes were compared when the data was opened."""
    rasters = [scene.raster for scene in scenes]
    while any(isinstance(raster, CroppedRaster) for raster in rasters):
        rasters = [raster.whole if isinstance(raster, CroppedRaster) else raster for raster in rasters]
    images = dict.fromkeys(raster.image for raster in rasters if isinstance(raster, FileRaster))
    for image in track(images, "Checking images", len(images)):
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


def _read(name: str, format: str | None) -> Dataset:
    if not Path(name).exists():
        raise LookdownError(f"{name} does not exist. Give a data set's folder or its annotation file.")
    folder = Folder(Path(name))
    format = format.lower() if format else _recognise(name, folder)
    if format not in FORMATS:
        raise LookdownError(f"There is no format {format}. Choose from: {', '.join(FORMATS)}.")
    labels = FORMATS[format].read(folder)
    if not labels.images:
        raise LookdownError(
            f"{name} has no images that go with {format} labels. Give the folder that holds both, "
            "or choose another --format."
        )
    dataset = assemble(Path(name).resolve().name, format, folder, labels)
    # A data.yaml describes a whole data set, splits and all.
    single_file = folder.only is not None and folder.only.suffix.lower() not in (".yaml", ".yml")
    return replace(dataset, labelled=format != "images", single_file=single_file, path=name)


def _recognise(name: str, folder: Folder) -> str:
    found = [format for format, reader in FORMATS.items() if reader.recognises(folder)]
    if len(found) > 1 and "images" in found:
        found.remove("images")
    if len(found) == 1:
        return found[0]
    if found:
        raise LookdownError(f"{name} holds {' and '.join(found)} labels. Choose one: --format {found[0]}")
    if folder.only is None and not folder.images:
        raise LookdownError(f"{name} has no images ({', '.join(IMAGE_SUFFIXES)}). Give a folder that has.")
    suspect = folder.only or unlabelled.possible_labels(folder)[0]
    raise LookdownError(
        f"{suspect} is in no label format that lookdown knows. Name the format to hear what is wrong with "
        f"it (--format {', '.join(FORMATS)}); with --format images, a folder's labels are passed over."
    )


def _image_names(path: str | Path) -> list[str]:
    if not Path(path).exists():
        raise LookdownError(f"{path} does not exist. Give an image, or a folder of images.")
    if not Path(path).is_dir():
        return [str(path)]
    if images := Folder(Path(path)).images:
        return [str(image) for image in sorted(images)]
    raise LookdownError(f"{path} has no images ({', '.join(IMAGE_SUFFIXES)}). Give a folder that has.")


def _check_gsd(gsd_m: float | None) -> None:
    if gsd_m is not None and not 0 < gsd_m < math.inf:
        raise LookdownError(f"--gsd is {gsd_m}. Give metres a pixel, above 0, such as 0.15.")
