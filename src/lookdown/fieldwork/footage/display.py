"""From a decoded video frame to the picture that a player shows: its colours, its shape and its way up."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork.footage.wide_colour import HDR_TRANSFERS, WIDE_PRIMARIES_XY, in_srgb

# Colour matrices, by their numbers in ITU-T H.273.
_BT709 = 1
_UNSPECIFIED = 2
_BT601 = 5
_NARROWEST_HD_PX = 1280
_TALLEST_SD_PX = 576


class Display:
    """Shows the frames of one video. It is set up from the first of them."""

    def __init__(self, stream: Any, first: Any) -> None:
        av = import_extra("av", "field")
        self.is_hdr = first.color_trc in HDR_TRANSFERS
        self._reformatter = av.video.reformatter.VideoReformatter()
        self._size = _size_in_square_pixels(first, stream.sample_aspect_ratio)
        self._orientation = _orientation_of(first)

    def pixels(self, frame: Any) -> np.ndarray:
        """Upright uint8 RGB [height, width, 3]."""
        if frame.colorspace == _UNSPECIFIED:
            # FFmpeg would take BT.601 at any size. Players take HD to be BT.709, as cameras record it.
            is_hd = frame.width >= _NARROWEST_HD_PX or frame.height > _TALLEST_SD_PX
            frame.colorspace = _BT709 if is_hd else _BT601
        is_wide = frame.color_trc in HDR_TRANSFERS or frame.color_primaries in WIDE_PRIMARIES_XY
        pixels = self._reformatter.reformat(
            frame, *self._size, "rgb48le" if is_wide else "rgb24", src_color_range=frame.color_range
        ).to_ndarray()
        if is_wide:
            pixels = in_srgb(pixels, frame.color_primaries, frame.color_trc)
        return _upright(pixels, self._orientation)


def deinterlaced(frames: Iterable[Any]) -> Iterator[Any]:
    """The same frames, without the combing that motion leaves in interlaced video."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        return
    if not first.interlaced_frame:
        yield first
        yield from frames
        return
    graph = _deinterlacer(first)
    # The filter holds a frame back until it has the next one, or None for the end.
    for frame in chain([first], frames, [None]):
        graph.push(frame)
        try:
            while True:
                yield graph.pull()
        except BlockingIOError, EOFError:
            continue


def _deinterlacer(like: Any) -> Any:
    """An FFmpeg filter graph for frames like this one."""
    graph = import_extra("av", "field").filter.Graph()
    source = graph.add(
        "buffer",
        f"video_size={like.width}x{like.height}:pix_fmt={like.format.name}:time_base={like.time_base}"
        f":colorspace={like.colorspace}:range={like.color_range}",
    )
    bwdif = graph.add("bwdif", "mode=send_frame:deint=interlaced")
    graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
    return graph


def _size_in_square_pixels(frame: Any, pixel_aspect: Fraction | None) -> tuple[int, int]:
    """One side is stretched and none is shrunk, so 1440 x 1080 at 16:9 is shown as 1920 x 1080."""
    aspect = float(pixel_aspect) if pixel_aspect else 1.0
    if aspect >= 1:
        return round(frame.width * aspect), frame.height
    return frame.width, round(frame.height / aspect)


def _orientation_of(frame: Any) -> np.ndarray:
    """[2, 2]: a stored pixel's (x, y) times this is where it is shown, up to scale and shift."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if matrix is None else np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]


def _upright(pixels: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """Turned by quarter turns, and mirrored, as the display matrix asks."""
    if abs(orientation[0, 1]) > abs(orientation[0, 0]):
        pixels = pixels.swapaxes(0, 1)
        orientation = orientation[::-1]
    if orientation[0, 0] < 0:
        pixels = pixels[:, ::-1]
    if orientation[1, 1] < 0:
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
