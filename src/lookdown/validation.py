"""Settings checked by pydantic, with mistakes told in the user's terms."""

import difflib
import re
import typing
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from lookdown.errors import LookdownError

Place = tuple[str | int, ...]


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or lists them all."""
    known = list(known)
    close = difflib.get_close_matches(word, known, 1, 0.5)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."


def mistakes(model: type[BaseModel], error: ValidationError) -> list[tuple[Place, str]]:
    """Where each of pydantic's errors lies, with a sentence for the user."""
    found = []
    for each in error.errors():
        place, message = each["loc"], each["msg"].removeprefix("Value error, ").rstrip(".") + "."
        if each["type"] == "extra_forbidden":
            message = f"There is no such key. {nearest(str(place[-1]), _keys_at(model, place[:-1]))}"
        elif each["type"] in ("model_type", "dict_type"):
            message = f"This must be a table of settings, not {each['input']!r}."
        elif each["type"] == "missing":
            message = "This key is required."
        elif each["type"] != "value_error" and not isinstance(each["input"], dict):
            message = f"{message[:-1]}, not {each['input']!r}."
        found.append((place, message))
    return found


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    for key in place:
        if isinstance(key, str) and key in model.model_fields:
            annotation = model.model_fields[key].annotation
            inner = [annotation, *typing.get_args(annotation)]
            model = next((t for t in inner if isinstance(t, type) and issubclass(t, BaseModel)), model)
    return list(model.model_fields)


def as_option(place: Place) -> str:
    """The flag that sets the value at this place."""
    words = [word for word in place if isinstance(word, str)]
    return "--" + re.sub("_(px|deg|m)$", "", words[-1]).replace("_", "-") if words else "Options"


def checked[Model: BaseModel](
    model: type[Model], where: Callable[[Place], str] = as_option, /, **given: Any
) -> Model:
    """Build `model`. A setting that is None is left to its default."""
    try:
        return model(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        lines = dict.fromkeys(f"{where(place)}: {message}" for place, message in mistakes(model, error))
        raise LookdownError("\n".join(lines)) from None
