"""Dividing a print among pages. Lengths are in millimetres."""

import math
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.fieldwork.printing.artwork import Area
from lookdown.validation import nearest

SHEETS_MM = {"a5": (148.0, 210.0), "a4": (210.0, 297.0), "a3": (297.0, 420.0), "letter": (215.9, 279.4)}
MARGIN_MM = 10.0
"""Holds the crop marks, and the strip that most printers cannot reach."""
FOOTER_MM = 14.0
RULER_MM = 100

_LONGEST_PAGE_MM = 5080.0
"""PDF readers stop at 200 inches."""
_MOST_PAGES = 1000
_UNPRINTED_MM = 2 * MARGIN_MM, 2 * MARGIN_MM + FOOTER_MM
"""How much of a page's width and of its height holds no part of the print."""


class Page(NamedTuple):
    """One page of a print."""

    row: int
    column: int
    window: Area
    """The part of the print that this page holds, just inside its top and left margins."""


class Layout(NamedTuple):
    """A print divided among pages of one size, which are listed row by row."""

    page_mm: tuple[float, float]
    rows: int
    columns: int
    overlap_mm: float
    pages: list[Page]


def lay_out(
    width_mm: float, height_mm: float, paper: str | None, roll_mm: float, overlap_mm: float
) -> Layout:
    """With no `paper`, one page of whatever size the print needs. Sheets are turned to use the fewest."""
    size = width_mm, height_mm
    single_page = max(width_mm, RULER_MM + 10) + _UNPRINTED_MM[0], height_mm + _UNPRINTED_MM[1]
    if paper is None:
        if max(single_page) > _LONGEST_PAGE_MM:
            raise LookdownError("A PDF page can be about 5 m long at most. Tile it with --paper roll.")
        return _tiled(size, single_page, 0)
    if paper == "roll":
        if not RULER_MM + _UNPRINTED_MM[0] <= roll_mm <= _LONGEST_PAGE_MM:
            raise LookdownError(f"--roll-width is {roll_mm:g} mm. Give a width from 120 mm to 5 m.")
        shapes = [(roll_mm, min(single_page[1], _LONGEST_PAGE_MM))]
    elif paper in SHEETS_MM:
        shapes = [SHEETS_MM[paper], SHEETS_MM[paper][::-1]]
    else:
        raise LookdownError(f"There is no paper {paper}. {nearest(paper, [*SHEETS_MM, 'roll'])}")
    most_overlap_mm = (shapes[0][0] - _UNPRINTED_MM[1]) / 2
    if not 0 <= overlap_mm <= most_overlap_mm:
        raise LookdownError(
            f"--overlap is {overlap_mm:g} mm. On this paper, give 0 to {int(most_overlap_mm)} mm."
        )
    shape = min(shapes, key=lambda each: math.prod(_columns_and_rows(size, each, overlap_mm)))
    return _tiled(size, shape, overlap_mm)


def _columns_and_rows(size: tuple[float, float], page: tuple[float, float], overlap_mm: float) -> list[int]:
    return [
        max(math.ceil((length - overlap_mm) / (side - unprinted - overlap_mm) - 1e-9), 1)
        for length, side, unprinted in zip(size, page, _UNPRINTED_MM, strict=True)
    ]


def _tiled(size: tuple[float, float], page: tuple[float, float], overlap_mm: float) -> Layout:
    columns, rows = _columns_and_rows(size, page, overlap_mm)
    if rows * columns > _MOST_PAGES:
        raise LookdownError(
            f"That takes {rows * columns:,} pages, over the limit of {_MOST_PAGES:,}. "
            "Give a smaller --size or larger --paper."
        )
    # Equal shares, so that no page is left with a sliver.
    step_x = (size[0] - overlap_mm) / columns
    step_y = (size[1] - overlap_mm) / rows
    pages = [
        Page(row, column, Area(column * step_x, row * step_y, step_x + overlap_mm, step_y + overlap_mm))
        for row in range(rows)
        for column in range(columns)
    ]
    return Layout(page, rows, columns, overlap_mm, pages)
