"""Parsing JSON and XML label files, with errors that say where a file is broken."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.scenes.readers.folder import read_text, refuse_large


def read_json(path: Path, object_hook: Callable[[Json], Any] | None = None) -> Any:
    """A JSON file's value. `object_hook` is that of `json.loads`."""
    try:
        return json.loads(read_text(path), object_hook=object_hook)
    except json.JSONDecodeError as error:
        raise LookdownError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Correct it there, or export the file again if it is cut off."
        ) from error
    except (RecursionError, ValueError) as error:
        raise LookdownError(
            f"{path} nests too deeply or holds a number of thousands of digits. Export the file again."
        ) from error


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which could pull in other files")


def read_xml(path: Path) -> ElementTree.Element:
    """An XML file's root element. A file with a DOCTYPE is refused."""
    refuse_large(path)
    try:
        return ElementTree.parse(path, ElementTree.XMLParser(target=_NoDoctype())).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise LookdownError(f"{path} cannot be read as XML: {error}. Correct or export it again.") from error


def finite_number(value: object, name: str, where: str) -> float:
    """The number that a field holds. `name` and `where` describe the field if it holds none."""
    try:
        if math.isfinite(number := float(str(value))):
            return number
    except ValueError:
        pass
    raise LookdownError(f"{where}: {name} is {value!r}. Give a number, such as 12.5.")
