"""The files that a user gives as footage: which there are, what each shows, and its name in the results."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.clips import Clip, Unreadable
from lookdown.fieldwork.footage.photos import PHOTO_SUFFIXES, Still
from lookdown.fieldwork.footage.telemetry import srt_beside
from lookdown.fieldwork.footage.video import VIDEO_SUFFIXES, Video
from lookdown.results.field import Role
from lookdown.results.pairing import listed
from lookdown.runs.keys import file_key, key_of
from lookdown.scenes.own_output import is_own_folder, is_own_picture, is_own_video

_SUFFIXES = (*VIDEO_SUFFIXES, *PHOTO_SUFFIXES)
_SIDECAR_SUFFIXES = (".srt", ".lrf", ".lrv", ".thm", ".aae", ".xmp")
"""Cameras write these beside their footage: subtitles, previews and edits."""


class FootageFile(NamedTuple):
    """One video or photo, in one role."""

    path: Path
    name: str
    """The file's name, with only as many folders as tell it from the others."""
    role: Role

    @property
    def is_video(self) -> bool:
        """False for a photo."""
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    def open(self) -> Clip:
        """The file, ready to give its frames."""
        return Video(self.path) if self.is_video else Still(self.path)

    def key(self) -> str:
        """Changes with any byte of the file, or of the SRT file beside it."""
        try:
            srt = srt_beside(self.path)
            return key_of(file_key(self.path), srt and file_key(srt), self.name, self.role)
        except OSError as error:
            name = Path(error.filename or self.path).name
            raise Unreadable(f"Cannot read {name}: {error.strerror}. Copy it again.") from error


class SkipReason(StrEnum):
    """Why something in a folder of footage is not read."""

    OTHER_KIND = "not a video or a photo that lookdown reads"
    OWN_OUTPUT = "made by lookdown"


class Footage(NamedTuple):
    """The files to read, and the names of those that lie among them and are not read."""

    files: list[FootageFile]
    skipped: dict[str, SkipReason]

    def notes(self) -> list[str]:
        """A sentence for each reason for which files were skipped."""
        notes = []
        for reason in SkipReason:
            if names := [name for name, why in self.skipped.items() if why is reason]:
                notes.append(f"Skipped, as {reason}: {listed(names)}.")
        return notes


def list_footage(
    given: Mapping[Role, Sequence[str | Path]], other_inputs: Collection[str | Path | None] = ()
) -> Footage:
    """The footage in the files and folders given for each role.

    `other_inputs`, such as the patch's own picture, are not footage even if they lie among it.
    """
    search = _Search({Path(path).resolve() for path in other_inputs if path})
    found = {role: search.files_in(paths) for role, paths in given.items()}
    # Two prints can share a frame, but footage of the bare target shows neither.
    bare = set(found.get(Role.BARE, ()))
    for role in found.keys() - {Role.BARE}:
        found[role] = [path for path in found[role] if path not in bare]
    if not found.get(Role.PATCH):
        raise LookdownError("Give the footage of the print: videos, photos or folders of them.")
    names = _short_names({path for paths in found.values() for path in paths})
    skipped_names = _short_names(set(search.skipped))
    return Footage(
        files=[FootageFile(path, names[path], role) for role, paths in found.items() for path in paths],
        skipped={skipped_names[path]: reason for path, reason in search.skipped.items()},
    )


class _Search:
    """Walks through folders, and remembers what it passes over."""

    def __init__(self, other_inputs: set[Path]) -> None:
        self._other_inputs = other_inputs
        self.skipped: dict[Path, SkipReason] = {}

    def files_in(self, given: Sequence[str | Path]) -> list[Path]:
        """Each file once, however many ways lead to it."""
        by_target: dict[Path, Path] = {}
        for each in given:
            for path in self._files_at(Path(each)):
                by_target.setdefault(path.resolve(), path)
        return list(by_target.values())

    def _files_at(self, given: Path) -> list[Path]:
        if not given.exists():
            raise LookdownError(f"{given} does not exist. Give a video, a photo or a folder of them.")
        path = Path(os.path.abspath(given))  # noqa: PTH100 (resolving a link would change the file's name)
        if path.is_file() and path.suffix.lower() in _SIDECAR_SUFFIXES:
            return []
        if path.is_file() and path.suffix.lower() in _SUFFIXES:
            return [path]
        found = list(self._walk(path, set()))
        if not found:
            raise LookdownError(
                f"There is no footage in {given}. Give files that end in {', '.join(_SUFFIXES)}, "
                "and that lookdown did not write."
            )
        return found

    def _walk(self, path: Path, visited: set[Path]) -> Iterator[Path]:
        target = path.resolve()
        if target in visited or target in self._other_inputs or path.suffix.lower() in _SIDECAR_SUFFIXES:
            return
        visited.add(target)
        if is_own_folder(path):
            return  # Not listed, or a run kept beside its footage would change its own results.
        if path.is_dir():
            for child in _children(path):
                yield from self._walk(child, visited)
        elif path.suffix.lower() not in _SUFFIXES:
            self.skipped[path] = SkipReason.OTHER_KIND
        elif is_own_video(path) or is_own_picture(path):
            self.skipped[path] = SkipReason.OWN_OUTPUT
        else:
            yield path


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    except OSError as error:
        raise LookdownError(f"Cannot read {folder}: {error.strerror}. Copy the footage again.") from error


def _short_names(paths: set[Path]) -> dict[Path, str]:
    """With only as many folders as tell them apart: every card starts again from DJI_0001."""
    if not paths:
        return {}
    shared_depth = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
    names: dict[Path, str] = {}
    depth = 1
    while len(names) < len(paths):
        tails = {path: "/".join(path.parts[shared_depth:][-depth:]) for path in paths}
        counts = Counter(tails.values())
        for path, tail in tails.items():
            if counts[tail] == 1:
                names.setdefault(path, tail)
        depth += 1
    return names
