"""Listing the files of a data set that its reader did not use."""

from lookdown.scenes.dataset import Skipped
from lookdown.scenes.own_output import is_own_picture
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.readers.folder import Folder, is_companion
from lookdown.scenes.readers.labels import Labels
from lookdown.scenes.readers.pairing import is_split_list
from lookdown.scenes.readers.rows import NAME_LISTS

LABEL_SUFFIXES = (".txt", ".xml", ".json", ".jsonl", ".geojson", ".csv", ".shp", ".gpkg", ".tfrecord")
# These are known to hold neither imagery nor labels, so nothing is lost by passing them over.
_NOT_DATA_SUFFIXES = (
    *(".md", ".rst", ".pdf", ".html", ".log", ".py", ".pyc", ".ipynb", ".sh"),  # Prose and code
    *(".yaml", ".yml", ".toml", ".ini", ".cfg", ".data", ".names", ".labels"),  # Settings
    *(".pt", ".pth", ".onnx", ".safetensors", ".weights", ".engine", ".tflite"),  # Models and checkpoints
    *(".tfw", ".jgw", ".pgw", ".prj", ".ovr", ".xmp", ".cache", ".db", ".lock"),  # Side-cars and caches
)


def unread_files(folder: Folder, labels: Labels) -> list[Skipped]:
    """Every file that might be imagery or labels, and that was neither read nor reported by the reader."""
    if folder.only:
        return []
    used = {image.path for image in labels.images} | (labels.accounted_for or set())
    images = [path for path in folder.files(*IMAGE_SUFFIXES) if path not in used]
    unread = [Skipped(str(path), "image has no annotations") for path in images if not is_own_picture(path)]
    if labels.accounted_for is not None:
        unread += [
            Skipped(str(path), "file is not among this format's labels")
            for path in folder.files(*LABEL_SUFFIXES)
            if path not in used
            and not (is_companion(path) or is_split_list(path) or NAME_LISTS.fullmatch(path.name))
        ]
    return unread + unknown_files(folder)


def unknown_files(folder: Folder) -> list[Skipped]:
    """The files of a kind that lookdown does not read, such as raw photographs and archives."""
    known = {*IMAGE_SUFFIXES, *LABEL_SUFFIXES, *_NOT_DATA_SUFFIXES}
    others = folder.files(*(suffix for suffix in folder.by_suffix if suffix not in known))
    reason = "not a kind of file that lookdown reads"
    return [Skipped(str(path), reason) for path in others if not is_companion(path)]
