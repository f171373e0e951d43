"""The base of every typed result. Results are records inside lookdown, and JSON only at its edges."""

from typing import Any

from pydantic import BaseModel

Json = dict[str, Any]
"""A JSON object as a file holds it, or as the public API returns it."""


class Record(BaseModel, frozen=True, use_attribute_docstrings=True):
    """A result with named, typed fields. Their docstrings become descriptions in the JSON Schema."""

    def as_json(self) -> Json:
        """An optional field that was never given is left out, so `"view" in scores` says if there is one."""
        return self.model_dump(mode="json", exclude_unset=True)
