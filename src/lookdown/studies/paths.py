"""The settings of a study that name files. A study file's are relative to it, and results hold only names."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lookdown.patches.controls import SOLIDS
from lookdown.physics.conditions import CALIBRATED
from lookdown.physics.media import MEDIA
from lookdown.records import Json
from lookdown.studies.schema import Study

_PATH_KEYS = {"path", "load", "weights", "start", "starts", "file", "palette", "medium", "camera", "tracker"}
_NOT_PATHS = re.compile(
    "|".join(["(torchvision|timm|patch):.*|coco|scratch|noise|colour|plain", *SOLIDS, *MEDIA, CALIBRATED])
)
_HUGGING_FACE = "hf:"


def anchor_paths(document: Json, folder: Path) -> Json:
    """A study file's tables, with its paths taken from its folder, wherever the command is run."""

    def anchored(value: str) -> str:
        if not value.startswith(_HUGGING_FACE):
            return str(folder / Path(value).expanduser())
        model = folder / value.removeprefix(_HUGGING_FACE)
        return f"{_HUGGING_FACE}{model}" if model.is_dir() else value

    return _with_paths_changed(document, anchored)


def with_names_for_paths(settings: Json) -> Json:
    """Settings that can be shared: they do not say where their owner keeps files."""
    return _with_paths_changed(settings, file_name)


def file_name(source: str) -> str:
    """A path, or a DETECTOR, without its folders. A model's id on the Hugging Face hub stays whole."""
    if _NOT_PATHS.fullmatch(source):
        return source
    if source.startswith(_HUGGING_FACE):
        model = source.removeprefix(_HUGGING_FACE)
        return _HUGGING_FACE + (file_name(model) if Path(model).is_dir() else model)
    path = Path(source)
    return path.name if path.name not in ("", "..") else path.resolve().name


def folder_remover(study: Study) -> Callable[[str], str]:
    """Takes the folders above the study's files out of any message that mentions them."""
    paths = set()

    def collect(path: str) -> str:
        if len(Path(path).parts) > 1:
            paths.add(path.removeprefix(_HUGGING_FACE))
        return path

    _with_paths_changed(study.model_dump(mode="json"), collect)

    def without_folders(message: str) -> str:
        for path in sorted(paths, key=len, reverse=True):
            if path in message:
                message = message.replace(path, file_name(path))
        return message

    return without_folders


def _with_paths_changed(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, list):
        return [_with_paths_changed(each, change, key) for each in value]
    if isinstance(value, dict) and key != "class_map":
        return {name: _with_paths_changed(each, change, name) for name, each in value.items()}
    return change(value) if isinstance(value, str) and _is_path(key, value) else value


def _is_path(key: str, value: str) -> bool:
    if key == "camera":
        return value.endswith(".toml")
    if key == "tracker":
        return bool(Path(value).suffix)
    if key == "palette" and value.startswith("#"):
        return False
    return key in _PATH_KEYS and not _NOT_PATHS.fullmatch(value)
