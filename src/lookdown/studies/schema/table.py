"""The base of a study's tables."""

from pydantic import (
    BaseModel,
)


class Table(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A table of a study file. A key that it does not declare is a mistake."""
