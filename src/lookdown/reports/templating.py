"""The templates, with filters that embed a run's files and keep users' text as text."""

import base64
import io
import json
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from lookdown.errors import LookdownError
from lookdown.progress import duration

_THUMBNAIL_PX = 192


def templates_for(folder: Path) -> Environment:
    def content(name: str) -> bytes:
        try:
            return (folder / name).read_bytes()
        except OSError as error:
            raise LookdownError(
                f"{folder / name} is missing. Run the command that made {folder} again."
            ) from error

    def thumbnail(name: str) -> str:
        picture, file = Image.open(io.BytesIO(content(name))), io.BytesIO()
        picture.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX), Image.Resampling.BOX)
        picture.save(file, "PNG")
        return _data_url(file.getvalue(), "png")

    templates = Environment(
        loader=PackageLoader("lookdown.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        embedded=lambda name: _data_url(content(name), "png" if name.endswith(".png") else "jpeg"),
        thumbnail=thumbnail,
        duration=duration,
        styled=format,
        indented=lambda value: json.dumps(value, indent=1, ensure_ascii=False),
        file_name=lambda path: Path(path).name,
        with_code=lambda text: Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(text)))),
    )
    return templates


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
