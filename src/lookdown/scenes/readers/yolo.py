"""YOLO text labels: a flat folder, `images` and `labels`, a `data.yaml`, or a labelling tool's export."""

from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.readers import cowc_m
from lookdown.scenes.readers.folder import Folder, comparable, split_in
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.pairing import Paired, is_split_list, listed_names, listed_splits, pair
from lookdown.scenes.readers.rows import has_text_labels, kind_of, text_labels
from lookdown.scenes.readers.yolo_config import Config, find_config, find_names
from lookdown.scenes.readers.yolo_layout import DescribedFolder, listed_images
from lookdown.scenes.readers.yolo_rows import read_rows


def recognises(folder: Folder) -> bool:
    """Whether any text files hold YOLO's rows."""
    return has_text_labels(folder, "yolo") and not cowc_m.recognises(folder)


def read(folder: Folder) -> Labels:
    """An image with no label file is background, unless its whole split or folder has none."""
    config = _config(folder)
    class_names = (config and config.names()) or find_names(folder)
    declared = folder.splits if isinstance(folder, DescribedFolder) else {}
    splits = declared or _splits_by_layout(folder)
    # Every image in the folder takes part, or another data set's labels could go to namesakes of ours.
    images_found = list(dict.fromkeys([*folder.images, *splits]))
    everything = pair(folder, text_labels(folder, "yolo"), images_found)
    label_of = {image: file for image, file in everything.label_of.items() if image in splits}
    if not label_of:
        raise LookdownError(
            f"{folder.only or folder.root}: no label file has an image of the same name. Put NAME.txt beside "
            "each image, or in a `labels` folder beside `images`."
        )
    group_of = {image: split if declared else image.parent for image, split in splits.items()}
    labelled_groups = {group_of[image] for image in label_of}
    chosen = label_of if folder.only else [image for image in splits if group_of[image] in labelled_groups]
    images = [ImageEntry(image, splits[image]) for image in chosen]
    keypoints = config is not None and config.has_keypoints
    labels = read_rows(images, Paired(label_of, everything.orphans), class_names, keypoints)
    if not folder.only:
        unlabelled = [image for image in splits if group_of[image] not in labelled_groups]
        labels.skip_files(unlabelled, "image's split or folder has no labels")
    if isinstance(folder, DescribedFolder):
        folder.report(labels, everything.label_of)
    return labels


def _config(folder: Folder) -> Config | None:
    if isinstance(folder, DescribedFolder):
        return folder.config
    path = find_config(folder)
    return Config.read(path) if path else None


def _splits_by_layout(folder: Folder) -> dict[Path, str | None]:
    """From folder names, and from Darknet's `train.txt` and `valid.txt`."""
    lists = [path for path in folder.annotations(".txt") if is_split_list(path) and not kind_of(path)]
    by_stem = listed_splits(lists)
    index = ImageIndex(folder)
    splits = {image: by_stem.get(comparable(image.stem)) or folder.split(image) for image in folder.images}
    for listing in lists:
        if all(name.lower().endswith(IMAGE_SUFFIXES) for name in listed_names(listing)):
            splits |= dict.fromkeys(listed_images(listing, index), split_in(listing.stem))
    return splits
