"""What `lookdown print` wrote."""

from lookdown.records import Record


class PrintFiles(Record, frozen=True):
    """The files of one print, and their sizes. The page's keys are for a PDF, and `dpi` is for a PNG."""

    files: dict[str, str]
    """The path of each, under `patch` or `chart`, `control` and `proof`."""
    patch_mm: tuple[float, float]
    """The picture's width and height."""
    print_mm: tuple[float, float]
    """The same with its markers."""
    page_mm: tuple[float, float] | None = None
    rows: int | None = None
    columns: int | None = None
    dpi: int | None = None
    notes: list[str]
