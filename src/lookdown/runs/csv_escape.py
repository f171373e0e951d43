"""Users' text in a CSV file."""

from typing import Any


def as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
