"""The annotated video. It is written in parts, so that a stopped run keeps those that it finished."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.errors import import_extra

_TICK_S = Fraction(1, 90_000)
_BT601 = 6
"""The matrix that OpenCV converts with. Untagged, a player would choose one by the picture's size."""
# With no lookahead or reordered frames, little is held and the parts join end to end.
_ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "threads": "1"}


class AnnotatedVideo:
    """Encodes pictures into parts in `folder`, after the `parts` that are finished there already."""

    def __init__(self, folder: Path, parts: int) -> None:
        self.parts = parts
        self._folder = folder
        self._av = import_extra("av", "field")
        self._cv2 = import_extra("cv2", "field")
        self._container: Any = None

    def add(self, picture: np.ndarray, time_s: float) -> None:
        """The next picture: uint8 RGB, with even sides."""
        if self._container is None:
            self._container = self._av.open(str(self._part(self.parts)), "w")
            encoder = self._container.add_stream("libx264", options=_ENCODER).codec_context
            encoder.height, encoder.width = picture.shape[:2]
            encoder.time_base = _TICK_S
            encoder.colorspace = _BT601
        planes = self._cv2.cvtColor(picture, self._cv2.COLOR_RGB2YUV_I420)
        frame = self._av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = round(time_s / _TICK_S)
        frame.time_base = _TICK_S
        self._container.mux(self._container.streams.video[0].encode(frame))

    def end_part(self) -> None:
        """Finish the part that is being written, if there is one."""
        container = self._container
        if container is None:
            return
        self._container = None
        with container:
            container.mux(container.streams.video[0].encode())
        self.parts += 1

    def join(self, path: Path) -> None:
        """Write all the parts as one video, without encoding them again."""
        self.end_part()
        with self._av.open(str(path.absolute()), "w") as whole:
            for number in range(self.parts):
                with self._av.open(str(self._part(number))) as part:
                    if number == 0:
                        stream = whole.add_stream_from_template(part.streams.video[0])
                    for packet in part.demux():
                        if packet.size:
                            packet.stream = stream
                            packet.dts = packet.pts
                            whole.mux(packet)

    def _part(self, number: int) -> Path:
        return self._folder.absolute() / f"part-{number}.nut"


def discard_parts(folder: Path) -> None:
    """Delete the parts, once the whole video is safely kept."""
    for part in folder.glob("part-*.nut"):
        part.unlink()
