"""What `detect` is given, sorted into single pictures and clips."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown import progress
from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.video import VIDEO_SUFFIXES, Video
from lookdown.options import PixelOptions
from lookdown.scenes.in_memory import scene_from_image
from lookdown.scenes.opening import open_images
from lookdown.scenes.rasters import ArrayRaster, to_8_bit
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.sequences import USUAL_FRAMES_A_SECOND, in_time_order
from lookdown.scenes.scene import Scene

_IN_MEMORY = "images"


class TimedScene(NamedTuple):
    """One frame of a clip."""

    time_s: float
    scene: Scene

    @property
    def pixels(self) -> np.ndarray:
        """uint8 RGB [height, width, 3]."""
        raster = self.scene.raster
        if isinstance(raster, ArrayRaster) and raster.pixels.dtype == np.uint8:
            return raster.pixels
        return to_8_bit(self.scene.read())


@dataclass(frozen=True)
class InputClip:
    """A video, or pictures that are the frames of one."""

    path: Path
    """The video, or the pictures' folder."""
    stem: str
    """What its tracks' files are called."""
    frames_a_second: float
    count: int
    frames: Callable[[], Iterator[TimedScene]]
    notes: list[str] = field(default_factory=list)
    """Complete once its frames have been read."""


def open_inputs(
    given: Sequence[object], options: PixelOptions, as_clips: bool, frames_a_second: float | None
) -> tuple[list[Scene], list[InputClip]]:
    """The pictures and the clips. With `as_clips`, the pictures of each folder are the frames of a clip."""
    # A list of pictures stands for its members, as a folder does.
    given = [each for item in given for each in (item if isinstance(item, list | tuple) else [item])]
    if not given:
        raise LookdownError("Give an image, a video, or a folder of them.")
    pictures: list[Scene] = []
    videos: list[Path] = []
    for in_files, group in groupby(enumerate(given), lambda pair: isinstance(pair[1], str | os.PathLike)):
        if not in_files:
            level = options.get("white_level")
            pictures += [scene_from_image(image, f"image {n}", white_level=level) for n, image in group]
            continue
        image_paths = []
        for _, path in group:
            assert isinstance(path, str | os.PathLike)
            found = _videos_at(Path(path), as_clips)
            videos += found
            if not found:
                image_paths.append(os.fspath(path))
        pictures += open_images(
            image_paths, bands=options.get("bands"), white_level=options.get("white_level")
        )
    clips = [_video_clip(path, frames_a_second) for path in dict.fromkeys(videos)]
    if not as_clips:
        return pictures, clips
    return [], clips + _picture_clips(pictures, frames_a_second or USUAL_FRAMES_A_SECOND)


def _videos_at(path: Path, preferred: bool) -> list[Path]:
    """A folder stands for its images, unless it has none or videos are `preferred`."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in VIDEO_SUFFIXES and path.exists() else []
    folder = Folder(path)
    videos = sorted(folder.files(*VIDEO_SUFFIXES))
    if videos and folder.images:
        left_out = "images" if preferred else "videos"
        progress.say(
            f"{path} holds both images and videos. Its {left_out} are left out unless you name them."
        )
        return videos if preferred else []
    return videos


def _video_clip(path: Path, frames_a_second: float | None) -> InputClip:
    video = Video(path)

    def frames() -> Iterator[TimedScene]:
        name = str(path)
        for frame in video.frames():
            time_s = frame.number / frames_a_second if frames_a_second else frame.time_s
            yield TimedScene(time_s, Scene(name, name, name, ArrayRaster(frame.pixels())))

    rate = frames_a_second or video.frames_a_second or USUAL_FRAMES_A_SECOND
    return InputClip(path, path.stem, rate, video.count, frames, video.notes)


def _picture_clips(pictures: Sequence[Scene], frames_a_second: float) -> list[InputClip]:
    by_folder: dict[Path, list[Scene]] = {}
    for picture in pictures:
        in_memory = isinstance(picture.raster, ArrayRaster)
        by_folder.setdefault(Path(_IN_MEMORY) if in_memory else Path(picture.name).parent, []).append(picture)

    def clip(folder: Path, scenes: list[Scene]) -> InputClip:
        if len(scenes) < 2:
            raise LookdownError(
                f"--track follows targets from frame to frame, and {scenes[0].name} is a single picture. "
                "Give a video, or a folder of its frames."
            )
        scenes = sorted(scenes, key=lambda scene: in_time_order(scene.name))
        timed = [TimedScene(number / frames_a_second, scene) for number, scene in enumerate(scenes)]
        # MOT keeps every clip's frames in a folder of this name.
        named = folder.resolve().parent if folder.name == "img1" else folder.resolve()
        return InputClip(folder, named.name, frames_a_second, len(scenes), lambda: iter(timed))

    return [clip(folder, scenes) for folder, scenes in by_folder.items()]
