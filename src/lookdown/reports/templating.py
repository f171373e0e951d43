"""Filling in a template. Users' text stays text, and the run's pictures go into the page."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from lookdown.reports.pictures import Pictures


def render(template: str, folder: Path, context: Mapping[str, object], **filters: Callable[..., Any]) -> str:
    """A whole page. `folder` holds its pictures."""
    pictures = Pictures(folder)
    templates = Environment(
        loader=PackageLoader("lookdown.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        filters,
        picture=pictures.slot,
        styled=format,
        indented=lambda value: json.dumps(value, indent=1, ensure_ascii=False),
        file_name=lambda path: Path(path).name,
        with_code=_with_code,
    )
    return pictures.fill(templates.get_template(template).render(context))


def _with_code(text: str) -> Markup:
    """Sets `commands` and --flags as code. A flag is not broken at its hyphens."""
    marked = re.sub("`(.*?)`", r"<code>\1</code>", str(escape(text)))
    return Markup(re.sub(r"--[a-z-]+", r'<code class="flag">\g<0></code>', marked))
