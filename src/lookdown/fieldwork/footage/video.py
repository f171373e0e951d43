"""A video, decoded one frame at a time and turned upright, with heights from the SRT file beside it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork.footage.clips import Frame, Unreadable
from lookdown.fieldwork.footage.telemetry import read_srt, srt_beside

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".mts", ".ts", ".webm")
# A playlist saved under a video's name must not be followed to other files or to the network.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts"}
_SHORT_BY_S = 0.5
_HDR_TRANSFERS = (16, 18)


class Video:
    taken_s: float | None = None

    def __init__(self, path: Path) -> None:
        self.path, self._av = path, import_extra("av", "field")
        self.srt = srt_beside(path)
        self.telemetry = read_srt(self.srt) if self.srt else None
        self.notes = list(self.telemetry.notes) if self.telemetry else []
        with self._open() as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise Unreadable(f"{path} holds no video that can be decoded. Export it as H.264.")
            own_s = stream.duration and float(stream.duration * stream.time_base)
            self._duration_s = own_s or (container.duration or 0) / self._av.time_base
            self.count = stream.frames or round(self._duration_s * (stream.guessed_rate or 0))
            if stream.codec_context.color_trc in _HDR_TRANSFERS:
                self.notes.append(f"{path.name} is HDR, so it reads as washed out. Film or export it in SDR.")

    def frames(self) -> Iterator[Frame]:
        """Stops, with a note, at the first damage."""
        count, start_s, end_s, cause = 0, None, 0.0, None
        with self._open() as container:
            stream = container.streams.best("video")
            stream.codec_context.thread_type = "AUTO"
            # Otherwise the decoder paints over damage, and smeared frames would be scored.
            stream.codec_context.options = {"err_detect": "explode"}
            converter = self._av.video.reformatter.VideoReformatter()
            try:
                for decoded in container.decode(stream):
                    if decoded.is_corrupt:
                        cause = "is damaged"
                        break
                    shown_s = count / float(stream.guessed_rate) if decoded.time is None else decoded.time
                    start_s = shown_s if start_s is None else start_s
                    time_s = round(shown_s - start_s, 6)
                    height_m = self.telemetry.height_m(time_s) if self.telemetry else None
                    yield Frame(count, time_s, height_m, partial(_upright, decoded, converter))
                    count, end_s = count + 1, time_s + float(decoded.duration * stream.time_base)
            except self._av.FFmpegError:
                cause = "is damaged"
        if cause is None and count < self.count and end_s < self._duration_s - _SHORT_BY_S:
            cause = "is cut off"
        if not count:
            raise Unreadable(f"No frame of {self.path} can be decoded. Copy it from the camera again.")
        if cause:
            self.notes.append(
                f"{self.path.name} {cause} after {end_s:.1f} s of {self._duration_s:.1f} s. "
                f"The {count} frames before the break are kept. Copy it from the camera again for the rest."
            )

    def _open(self) -> Any:
        try:
            return self._av.open(str(self.path.absolute()), container_options=_CONTAINERS)
        except self._av.FFmpegError as error:
            raise Unreadable(
                f"Cannot read {self.path}: {error.strerror}. A recording or copy that was cut short "
                "has no index. Copy it from the camera again."
            ) from error


def _upright(decoded: Any, converter: Any) -> np.ndarray:
    pixels = converter.reformat(decoded, format="rgb24").to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(decoded.rotation / 90)))
