"""What `lookdown print` wrote, and the flights that it plans."""

from lookdown.records import Record
from lookdown.results.passes import Passes
from lookdown.results.scores import Estimate, View
from lookdown.units import Size


class PlannedHeight(Record, frozen=True):
    """One height to fly at, and what the simulation predicts there."""

    view: View
    found: dict[str, Estimate]
    """The share of targets that is found in a frame, for each treatment that was simulated here."""
    targets: int
    """How many simulated targets the shares rest on."""


class FlightPlan(Record, frozen=True):
    """A field test of one of an audit's prints."""

    patch: str
    """The print's name in the audit."""
    size: Size
    treatments: list[str]
    """What to film: `clean` for the bare target, then the controls, and `patch`."""
    cover: str | None
    """The control of one colour that did most harm, which is printed too."""
    heights: list[PlannedHeight]
    """Lowest first."""
    passes_at_each_height: int
    pass_seconds: int
    whole_passes: Passes | None
    """The simulated passes over the print, from the audit's own height."""
    command: str
    """It scores the footage."""
    notes: list[str]


class PrintFiles(Record, frozen=True):
    """The files of one print, and their sizes. The page's keys are for a PDF, and `dpi` is for a PNG."""

    files: dict[str, str]
    """The path of each, under `patch` or `chart`, `control` and `proof`.

    A plan adds `cover`, `card`, and `file` for the patch as `field` reads it.
    """
    patch_mm: tuple[float, float]
    """The picture's width and height."""
    print_mm: tuple[float, float]
    """The same with its markers."""
    page_mm: tuple[float, float] | None = None
    rows: int | None = None
    columns: int | None = None
    dpi: int | None = None
    notes: list[str]
    plan: FlightPlan | None = None
