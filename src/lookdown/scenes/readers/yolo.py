"""YOLO text labels: a flat folder, `images` and `labels`, a `data.yaml`, or a Roboflow export."""

from dataclasses import replace
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.readers import cowc_m
from lookdown.scenes.readers.folder import Folder, comparable, split_in
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.pairing import ImageIndex, is_split_list, listed_names, listed_splits, pair
from lookdown.scenes.readers.rows import has_text_labels, kind_of, text_labels
from lookdown.scenes.readers.yolo_config import Config, find_config, find_names, listed_images
from lookdown.scenes.readers.yolo_rows import read_rows


def recognises(folder: Folder) -> bool:
    if folder.only and folder.only.suffix.lower() in (".yaml", ".yml"):
        return True
    return has_text_labels(folder, "yolo") and not cowc_m.recognises(folder)


def read(folder: Folder) -> Labels:
    path = folder.only if folder.annotations(".yaml", ".yml") and folder.only else find_config(folder)
    config = Config.read(path) if path else None
    if folder.only and folder.only == path:
        folder = Folder(folder.root)
    splits, skipped = config.splits(folder) if config and not folder.only else ({}, [])
    declared = bool(splits)
    splits = splits or _splits_by_layout(folder)
    pairs, orphans = pair(folder, _label_files(folder, list(splits)), list(splits))
    if not pairs:
        raise LookdownError(
            f"{folder.only or folder.root}: no label file has an image of the same name. Put NAME.txt beside "
            "each image, or in a `labels` folder beside `images`."
        )
    # No label file means background, but a whole split or folder without one was never labelled.
    parts = {image: split if declared else image.parent for image, split in splits.items()}
    labelled = {parts[image] for image in pairs}
    chosen = pairs if folder.only else [image for image in splits if parts[image] in labelled]
    images = [ImageEntry(image, splits[image]) for image in chosen]
    names, named_by = _names(folder, config)
    labels = read_rows(images, pairs, orphans, names, named_by, bool(config and "kpt_shape" in config.fields))
    unlabelled = [image for image in splits if parts[image] not in labelled and not folder.only]
    skipped += [Skipped(str(image), "image's split or folder has no labels") for image in unlabelled]
    return replace(labels, skipped=skipped + labels.skipped, skipped_images=set(unlabelled))


def _splits_by_layout(folder: Folder) -> dict[Path, str | None]:
    """From folder names, and from Darknet's `train.txt` and `valid.txt`."""
    lists = [path for path in folder.annotations(".txt") if is_split_list(path) and not kind_of(path)]
    by_stem, index = listed_splits(lists), ImageIndex(folder)
    splits = {image: by_stem.get(comparable(image.stem)) or folder.split(image) for image in folder.images}
    for listing in lists:
        if all(name.lower().endswith(IMAGE_SUFFIXES) for name in listed_names(listing)):
            splits |= dict.fromkeys(listed_images(listing, index), split_in(listing.stem))
    return splits


def _label_files(folder: Folder, images: list[Path]) -> list[Path]:
    """With those of images that a list or a `data.yaml` finds outside the folder."""
    files = text_labels(folder, "yolo")
    inside = set(folder.images)
    for parent in dict.fromkeys(image.parent for image in images if image not in inside):
        for place in (parent, Path("labels".join(parent.as_posix().rsplit("images", 1)))):
            files = files + (text_labels(Folder(place), "yolo") if place.is_dir() else [])
    return list(dict.fromkeys(files))


def _names(folder: Folder, config: Config | None) -> tuple[dict[int, str] | None, str]:
    if config and (names := config.names()):
        return names, str(config.path)
    path, listed = find_names(folder) or (None, None)
    return listed, str(path)
