"""The files of a field test: which there are, what each shows, and its name in the results."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.clips import Clip, Unreadable
from lookdown.fieldwork.footage.photos import PHOTO_SUFFIXES, Still
from lookdown.fieldwork.footage.telemetry import srt_beside
from lookdown.fieldwork.footage.video import VIDEO_SUFFIXES, Video
from lookdown.runs.keys import file_key, key_of

_SUFFIXES = (*VIDEO_SUFFIXES, *PHOTO_SUFFIXES)
_SIDECARS = (".srt", ".lrf", ".lrv", ".thm", ".aae", ".xmp")
_SAMPLES, _SAMPLE_BYTES = 256, 1 << 16


class FootageFile(NamedTuple):
    path: Path
    name: str
    role: str
    """What was laid out for it: "patch" or "control"."""

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    def open(self) -> Clip:
        return Video(self.path) if self.is_video else Still(self.path)

    def key(self) -> str:
        """From blocks spread over the file, as a flight's gigabytes take minutes to hash."""
        digest = hashlib.sha256()
        try:
            size, srt = self.path.stat().st_size, srt_beside(self.path)
            with self.path.open("rb") as file:
                for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(start)
                    digest.update(file.read(_SAMPLE_BYTES))
            return key_of(digest.hexdigest(), size, srt and file_key(srt), self.name, self.role)
        except OSError as error:
            raise Unreadable(f"Cannot read {error.filename}: {error.strerror}. Copy it again.") from error


def list_takes(footage: Sequence[str | Path], control: Sequence[str | Path]) -> list[FootageFile]:
    roles = {"patch": footage, "control": control}
    files = {
        role: list(dict.fromkeys(file.absolute() for each in given for file in _files(Path(each))))
        for role, given in roles.items()
    }
    if not files["patch"]:
        raise LookdownError("Give the footage: videos, photos or folders of them.")
    names = _short_names({*files["patch"], *files["control"]})
    return [FootageFile(path, names[path], role) for role in roles for path in files[role]]


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise LookdownError(f"{path} does not exist. Give a video, a photo or a folder of them.")
    if path.is_file() and path.suffix.lower() in _SIDECARS:
        return []
    found = list(_within(path))
    if not found:
        raise LookdownError(f"There is no footage in {path}. Give files that end in {', '.join(_SUFFIXES)}.")
    return found


def _within(path: Path) -> Iterator[Path]:
    if path.is_file() and path.suffix.lower() in _SUFFIXES:
        yield path
    # A run's own annotated videos are not footage.
    elif path.is_dir() and not (path / "run.json").exists():
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _within(child)


def _short_names(paths: set[Path]) -> dict[Path, str]:
    """With only as many folders as tell them apart: every card starts again from DJI_0001."""
    names: dict[Path, str] = {}
    depth = 1
    while len(names) < len(paths):
        tails = {path: Path(*path.parts[-depth:]).as_posix() for path in paths}
        counts = Counter(tails.values())
        names = {path: tail for path, tail in tails.items() if counts[tail] == 1} | names
        depth += 1
    return names
