"""A video, decoded one frame at a time, with the drone's height at each."""

from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from lookdown.errors import import_extra
from lookdown.fieldwork.footage.clips import Frame, Unreadable
from lookdown.fieldwork.footage.display import Display, deinterlaced
from lookdown.fieldwork.footage.telemetry import Subtitle, Telemetry, read_srt, srt_beside, telemetry_from

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".mts", ".m2ts", ".ts", ".webm")
# A playlist saved under a video's name must not be followed to other files or to the network.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts"}
_CUT_OFF_BY_S = 0.5
"""A video that ends this long before its header says has been cut off."""
_FRAMES_AFTER_A_CUT = 16
"""An H.264 decoder keeps up to this many frames to refer to, so it can miss cut ones for as long."""


class _Damage(Exception):
    """The frames from here on cannot be trusted."""


class Video:
    """A `Clip` read from a video file."""

    taken_s: float | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        self._av = import_extra("av", "field")
        with self._open() as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise Unreadable(f"{path.name} holds no video that can be decoded. Export it as H.264.")
            if stream.duration:
                self._duration_s = float(stream.duration * stream.time_base)
            else:
                # Matroska gives only the time at which the file ends.
                length = (container.duration or 0) - (container.start_time or 0)
                self._duration_s = max(length, 0) / self._av.time_base
            self.frames_a_second = float(stream.guessed_rate or 0)
            self.count = stream.frames or round(self._duration_s * self.frames_a_second)
            self._telemetry = self._read_telemetry(container)
        self.notes = list(self._telemetry.notes) if self._telemetry else []

    def frames(self) -> Iterator[Frame]:
        """Stops, with a note, at the first damage."""
        count = 0
        start_s = end_s = 0.0
        display = fault = None
        with self._open() as container:
            stream = container.streams.best("video")
            try:
                for decoded in deinterlaced(self._sound_frames(stream)):
                    shown_s = count / self.frames_a_second if decoded.time is None else decoded.time
                    if display is None:
                        display = Display(stream, decoded)
                        start_s = shown_s
                    time_s = round(shown_s - start_s, 6)
                    height_m = self._telemetry.height_m(time_s) if self._telemetry else None
                    yield Frame(count, time_s, height_m, partial(display.pixels, decoded), decoded.key_frame)
                    count += 1
                    end_s = time_s + float(decoded.duration * decoded.time_base)
            except _Damage, self._av.FFmpegError:
                fault = "is damaged"
        name = self._path.name
        if display is None:
            raise Unreadable(f"No frame of {name} can be decoded. Copy it from the camera again.")
        if display.is_hdr:
            self.notes.append(f"{name} is HDR, and its highlights were compressed to fit sRGB.")
        if fault is None and count < self.count and end_s < self._duration_s - _CUT_OFF_BY_S:
            fault = "is cut off"
        if fault:
            self.notes.append(
                f"{name} {fault} after {end_s:.1f} s of {self._duration_s:.1f} s. "
                f"The {count} frames before the break are kept. Copy it from the camera again for the rest."
            )

    def _sound_frames(self, stream: Any) -> Iterator[Any]:
        """Decoded frames, up to any damage.

        A strict decoder stops at damage, where a player's would paint over it. But it also stops at the
        start of a clip that was cut from a longer one, whose first frames refer to some that are gone.
        """
        count = 0
        try:
            for frame in self._decoded(stream, {"err_detect": "explode"}):
                yield frame
                count += 1
        except self._av.FFmpegError:
            if count > _FRAMES_AFTER_A_CUT:
                raise
            with self._open() as container:
                forgiving = self._decoded(container.streams.best("video"), {})
                yield from islice(self._once_confirmed(forgiving), count, None)

    def _decoded(self, stream: Any, options: dict[str, str]) -> Iterator[Any]:
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.options = options
        for packet in dropwhile(lambda packet: not packet.is_keyframe, stream.container.demux(stream)):
            for frame in packet.decode():
                if frame.is_corrupt:
                    raise _Damage
                yield frame

    def _once_confirmed(self, frames: Iterator[Any]) -> Iterator[Any]:
        """A B-frame is built on a later frame, so it is held back until that one has proved sound."""
        held = []
        for frame in frames:
            held.append(frame)
            if frame.pict_type != self._av.video.frame.PictureType.B:
                yield from held
                held = []
        yield from held

    def _read_telemetry(self, container: Any) -> Telemetry | None:
        """From the SRT file beside the video or, where that gives no heights, from a subtitle track."""
        srt = srt_beside(self._path)
        beside = read_srt(srt) if srt else None
        if beside and len(beside.heights_m):
            return beside
        for track in container.streams.subtitles:
            if track.codec_context is None:
                continue
            inside = telemetry_from(self._subtitles(track.index), f"{self._path.name}'s subtitle track")
            if len(inside.heights_m):
                return inside
        return beside

    def _subtitles(self, track_index: int) -> Iterator[Subtitle]:
        """With times from the video's first frame."""
        with self._open() as container:
            video = container.streams.best("video")
            start_s = float((video.start_time or 0) * video.time_base)
            # The demuxer then skips the pictures, which are nearly all of the file.
            video.discard = self._av.stream.Discard.all
            try:
                for packet in container.demux(container.streams[track_index]):
                    if packet.pts is None:
                        continue
                    lines = [part.dialogue for part in packet.decode() if part.type != b"bitmap"]
                    if text := b"\n".join(lines).decode(errors="replace"):
                        yield Subtitle(float(packet.pts * packet.time_base) - start_s, text + "\n")
            except self._av.FFmpegError:
                return  # The damage is reported when the frames reach it.

    def _open(self) -> Any:
        try:
            return self._av.open(str(self._path.absolute()), container_options=_CONTAINERS)
        except self._av.FFmpegError as error:
            raise Unreadable(
                f"Cannot read {self._path.name}: {error.strerror}. A recording or copy that was cut short "
                "has no index. Copy it from the camera again."
            ) from error
