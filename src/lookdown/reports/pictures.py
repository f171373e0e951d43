"""A run's pictures, put into the page and shrunk as far as is needed to keep it small enough to mail."""

import base64
import io
import re
from pathlib import Path

from markupsafe import Markup
from PIL import Image

from lookdown.errors import LookdownError

PAGE_BYTES = 9_000_000
_LEAST_SIDE_PX = 48
_JPEG_QUALITY = 80


class Pictures:
    """Collects the pictures that a template asks for, and puts them in once the page's size is known."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._wanted: list[tuple[str, int | None]] = []

    def slot(self, name: str, side_px: int | None = None) -> Markup:
        """Stands for the picture's address until `fill`. Escaped text has no `<`, so cannot pose as one."""
        self._wanted.append((name, side_px))
        return Markup(f"<slot {len(self._wanted) - 1}>")

    def fill(self, page: str) -> str:
        """Pictures share the room that is left equally, and what a small one spares goes to the rest."""
        files = [self._read(name, side_px) for name, side_px in self._wanted]
        room = (PAGE_BYTES - len(page)) * 3 // 4
        for done, number in enumerate(sorted(range(len(files)), key=lambda n: len(files[n]))):
            files[number] = _within(files[number], room // (len(files) - done))
            room -= len(files[number])
        return re.sub(r"<slot (\d+)>", lambda slot: _address(files[int(slot[1])]), page)

    def _read(self, name: str, side_px: int | None) -> bytes:
        path = self._folder / name
        try:
            file = path.read_bytes()
            Image.open(io.BytesIO(file)).load()
        except OSError as error:
            raise LookdownError(
                f"{path} is missing or damaged. Restore it, or run the command that made {self._folder} "
                "again with another --out."
            ) from error
        return _shrunk(file, side_px) if side_px else file


def _within(file: bytes, most_bytes: int) -> bytes:
    smaller, side_px = file, max(Image.open(io.BytesIO(file)).size)
    while len(smaller) > most_bytes and side_px >= _LEAST_SIDE_PX:
        smaller = _shrunk(file, side_px)
        side_px = int(side_px * min(0.95, (max(most_bytes, 0) / len(smaller)) ** 0.5))
    return smaller


def _shrunk(file: bytes, side_px: int) -> bytes:
    """In its own format, so that a patch keeps its colours."""
    picture, smaller = Image.open(io.BytesIO(file)), io.BytesIO()
    picture.thumbnail((side_px, side_px), Image.Resampling.BOX)
    picture.save(smaller, picture.format, quality=_JPEG_QUALITY)
    return smaller.getvalue()


def _address(file: bytes) -> str:
    kind = Image.open(io.BytesIO(file)).get_format_mimetype()
    return f"data:{kind};base64,{base64.b64encode(file).decode()}"
