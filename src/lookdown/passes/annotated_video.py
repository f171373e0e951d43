"""A copy of a video with each track's box and id drawn on it."""

import colorsys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookdown.errors import import_extra
from lookdown.passes.rows import DetectionRow

_SMALLEST_SIDE_PX = 480
_LARGEST_SIDE_PX = 1280
_TICK_S = Fraction(1, 90_000)
_BT601 = 6
_ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "threads": "1"}
_UNTRACKED_COLOUR = (200, 200, 200)
_GOLDEN_TURN = 0.618
"""Steps of this share of the colour wheel keep the colours of neighbouring ids apart."""
_LABEL_PX = 14


class AnnotatedVideo:
    """Writes H.264 in an MP4 file, a frame at a time. Use it in a `with` block."""

    def __init__(self, file: BinaryIO, frames_a_second: float) -> None:
        self._av = import_extra("av", "track")
        self._container = self._av.open(file, "w", format="mp4")
        rate = Fraction(frames_a_second).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, options=_ENCODER)
        self._converter = self._av.video.reformatter.VideoReformatter()
        self._size: tuple[int, int] | None = None
        self._last_tick = -1
        # The encoder works on one frame while the detector works on the next.
        self._encoding = ThreadPoolExecutor(1)
        self._last_frame: Future[None] | None = None

    def __enter__(self) -> AnnotatedVideo:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container, self._encoding:
            if self._last_frame:
                self._last_frame.result()
                self._container.mux(self._stream.encode())

    def add(self, pixels: np.ndarray, time_s: float, rows: Sequence[DetectionRow]) -> None:
        """The next frame, as uint8 RGB [height, width, 3], with its rows. Neither may change afterwards."""
        if self._last_frame:
            self._last_frame.result()
        self._last_frame = self._encoding.submit(self._encode, pixels, time_s, rows)

    def _encode(self, pixels: np.ndarray, time_s: float, rows: Sequence[DetectionRow]) -> None:
        size = self._size or self._start(pixels)
        frame = self._av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24")
        if rows:
            # Pillow draws in place on four bytes to a pixel. Converting to that copies and resizes at once.
            frame = self._converter.reformat(frame, *size, "rgba")
            self._draw(frame, rows, np.array(size) / pixels.shape[1::-1])
        frame = self._converter.reformat(frame, *size, "yuv420p")
        # A file's own times can repeat or step back, which an MP4 file does not allow.
        self._last_tick = max(round(time_s / _TICK_S), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, _TICK_S
        self._container.mux(self._stream.encode(frame))

    def _start(self, pixels: np.ndarray) -> tuple[int, int]:
        longest = max(pixels.shape[:2])
        scale = min(max(longest, _SMALLEST_SIDE_PX), _LARGEST_SIDE_PX) / longest
        # H.264 takes even sides only.
        height, width = (max(2 * round(side * scale / 2), 2) for side in pixels.shape[:2])
        encoder = self._stream.codec_context
        encoder.width, encoder.height = self._size = width, height
        encoder.time_base = _TICK_S
        encoder.colorspace = _BT601
        return self._size

    def _draw(self, frame: Any, rows: Sequence[DetectionRow], scale: np.ndarray) -> None:
        plane = frame.planes[0]
        picture = Image.frombuffer(
            "RGBA", (frame.width, frame.height), plane, "raw", "RGBA", plane.line_size, 1
        )
        picture.readonly = 0
        pen = ImageDraw.Draw(picture)
        for row in rows:
            left, top, width, height = row["bbox"]
            upright = [[left, top], [left + width, top], [left + width, top + height], [left, top + height]]
            corners = (np.array(row.get("corners", upright)) * scale).round().astype(int)
            outline = [tuple(corner) for corner in corners.tolist()]
            track_id = row.get("track_id")
            if track_id is None:
                pen.line([*outline, outline[0]], _UNTRACKED_COLOUR)
                continue
            pen.line([*outline, outline[0]], _colour_of(track_id), width=2)
            label = _label(track_id)
            x, y = min(outline, key=lambda corner: corner[::-1])
            picture.paste(label, (max(x, 0), max(y - label.height, 0)))


def _colour_of(track_id: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(track_id * _GOLDEN_TURN % 1, 0.65, 255)
    return round(red), round(green), round(blue)


@lru_cache(maxsize=1024)
def _label(track_id: int) -> Image.Image:
    """Drawn once, since setting type takes longer than all else that is drawn on a frame."""
    font = ImageFont.load_default(_LABEL_PX)
    text = str(track_id)
    label = Image.new("RGBA", (round(font.getlength(text)) + 6, _LABEL_PX + 4), _colour_of(track_id))
    ImageDraw.Draw(label).text((3, 0), text, "black", font)
    return label
