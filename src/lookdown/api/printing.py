"""`print`."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lookdown.api.flight_planning import PlannedFlight
from lookdown.errors import LookdownError
from lookdown.fieldwork.printing.artwork import Artwork, random_control
from lookdown.fieldwork.printing.chart import CHART_TITLE, DEFAULT_CHART_SIZE, chart_pixels
from lookdown.fieldwork.printing.paper import Layout, lay_out
from lookdown.fieldwork.printing.pdf import pdf_of
from lookdown.fieldwork.printing.png import dpi_for, png_of
from lookdown.fieldwork.printing.proof import soft_proof
from lookdown.options import Options, check_options
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.records import Json
from lookdown.results.field import Role
from lookdown.results.prints import PrintFiles
from lookdown.runs.atomic import refuse_to_overwrite, write_bytes
from lookdown.runs.folder import reserved
from lookdown.units import Size, metres

_PLAN_FOLDER = "lookdown-flight"


class _Sheet(NamedTuple):
    """One thing to print, under its name in the result's `files`."""

    name: str
    path: Path
    artwork: Artwork
    title: str


def print(
    patch: str | Path | None = None,
    *,
    out: str | Path | None = None,
    chart: bool = False,
    plan: str | Path | None = None,
    size: str | None = None,
    paper: str | None = None,
    roll_width: str = "36in",
    overlap: str = "10mm",
    dpi: int | None = None,
    markers: bool = False,
    control: bool = True,
    proof: bool = True,
    medium: str | Path = "matte",
    seed: int = 0,
    overwrite: bool = False,
) -> Json:
    """Write a patch at true size as a PDF or PNG, with a random control and a soft proof beside it.

    With `chart`, it writes the chart that `calibrate` measures instead, alone and with its markers. With
    `plan`, which is an audit's run folder, it writes that audit's print, its controls and a flight card.
    """
    check_options({"seed": seed}, Options)
    if sum(map(bool, (patch, chart, plan))) != 1:
        raise LookdownError(
            "Give one thing to print: a patch, --plan with an audit's folder, or --chart for the "
            "calibration chart."
        )
    out = _first_file(out, is_plan=bool(plan))
    _check_format(out, paper, dpi)
    flight = PlannedFlight(Path(plan), size, out) if plan else None
    if flight:
        patch, size = flight.source, None
    loaded = _load(patch, size)
    size_mm = _size_mm(loaded, patch or "the chart")
    aspect = size_mm[0] / size_mm[1]

    sheets = [_first_sheet(loaded, size_mm, out, chart, markers)]
    if control and not chart:
        sheets.append(_control_sheet(loaded, size_mm, out, markers, seed))
    if control and flight and flight.cover:
        sheets.append(_cover_sheet(flight.cover, size_mm, out, markers))
    paths = {sheet.name: sheet.path for sheet in sheets}
    contents = {}
    if flight:
        for name, (path, content) in flight.files(paths).items():
            paths[name] = path
            contents[path] = content
    if proof and not chart:
        paths["proof"] = out.with_name(f"{out.stem}-proof.png")
        contents[paths["proof"]] = soft_proof(loaded.pixels, aspect, str(medium))
    _refuse_to_replace(patch, paths.values())

    first = sheets[0].artwork
    made = PrintFiles(
        files={name: str(path) for name, path in paths.items()},
        patch_mm=size_mm,
        print_mm=(first.width_mm, first.height_mm),
        notes=_notes(loaded, size, aspect),
    )
    if flight:
        made = made.model_copy(update={"plan": flight.plan, "notes": made.notes + flight.plan.notes})
    if out.suffix.lower() == ".pdf":
        printed, made = _as_pdfs(sheets, _layout(first, paper, roll_width, overlap), made)
    else:
        printed, made = _as_pngs(sheets, dpi_for(first, dpi), made)
    with reserved(out):
        _write(contents | printed, overwrite)
    return made.as_json()


def _as_pdfs(sheets: list[_Sheet], layout: Layout, made: PrintFiles) -> tuple[dict[Path, bytes], PrintFiles]:
    """Each sheet's file, and the result with its pages filled in."""
    files = {sheet.path: pdf_of(sheet.artwork, layout, sheet.title) for sheet in sheets}
    pages = {"page_mm": layout.page_mm, "rows": layout.rows, "columns": layout.columns}
    return files, made.model_copy(update=pages)


def _as_pngs(sheets: list[_Sheet], dpi: int, made: PrintFiles) -> tuple[dict[Path, bytes], PrintFiles]:
    """Each sheet's file, and the result with its resolution filled in."""
    files = {sheet.path: png_of(sheet.artwork, dpi, sheet.title) for sheet in sheets}
    return files, made.model_copy(update={"dpi": dpi})


def _first_sheet(
    patch: Patch, size_mm: tuple[float, float], out: Path, is_chart: bool, markers: bool
) -> _Sheet:
    artwork = Artwork.of(patch.pixels, *size_mm, Role.PATCH if markers or is_chart else None)
    if is_chart:
        return _Sheet("chart", out, artwork, _title(CHART_TITLE, size_mm))
    return _Sheet("patch", out, artwork, _title("Patch", size_mm))


def _control_sheet(patch: Patch, size_mm: tuple[float, float], out: Path, markers: bool, seed: int) -> _Sheet:
    noise = random_control(patch.pixels, *size_mm, seed)
    artwork = Artwork.of(noise, *size_mm, Role.CONTROL if markers else None)
    return _Sheet("control", out.with_stem(f"{out.stem}-control"), artwork, _title("Control", size_mm))


def _cover_sheet(cover: Patch, size_mm: tuple[float, float], out: Path, markers: bool) -> _Sheet:
    artwork = Artwork.of(cover.pixels, *size_mm, Role.CONTROL if markers else None)
    return _Sheet("cover", out.with_stem(f"{out.stem}-cover"), artwork, _title("Cover", size_mm))


def _title(what: str, size_mm: tuple[float, float]) -> str:
    return f"{what}, {size_mm[0]:.1f} x {size_mm[1]:.1f} mm"


def _layout(artwork: Artwork, paper: str | None, roll_width: str, overlap: str) -> Layout:
    roll_mm = 1000 * metres(roll_width, "--roll-width")
    overlap_mm = 1000 * metres(overlap, "--overlap", any_sign=True)
    return lay_out(artwork.width_mm, artwork.height_mm, paper and paper.lower(), roll_mm, overlap_mm)


def _refuse_to_replace(patch: str | Path | None, paths: Iterable[Path]) -> None:
    for path in paths:
        if patch and path.exists() and path.samefile(patch):
            raise LookdownError(f"{path} is the patch itself. Give another --out.")


def _first_file(out: str | Path | None, is_plan: bool) -> Path:
    """The print's own file, after which the others are named. A plan's files may be given a folder."""
    if is_plan:
        given = Path(out or _PLAN_FOLDER)
        return given / "print.pdf" if given.is_dir() or not given.suffix else given
    if out is None:
        raise LookdownError("Give --out: the PDF or PNG to write.")
    return Path(out)


def _check_format(out: Path, paper: str | None, dpi: int | None) -> None:
    suffix = out.suffix.lower()
    if suffix not in (".pdf", ".png"):
        raise LookdownError(f"{out} must end in .pdf or .png: lossy formats such as JPEG destroy a patch.")
    if paper and suffix != ".pdf":
        raise LookdownError(
            f"--paper makes several pages, and {out} holds one. Give an --out that ends in .pdf."
        )
    if dpi is not None and suffix == ".pdf":
        raise LookdownError(f"--dpi is for a PNG. {out} is exact at any resolution, so leave it out.")


def _load(patch: str | Path | None, size: str | None) -> Patch:
    if patch is None:
        return Patch(chart_pixels(), Placement(kind="scene", size=Size(size or DEFAULT_CHART_SIZE)))
    return Patch.load(Path(patch), size=size)


def _size_mm(patch: Patch, name: str | Path) -> tuple[float, float]:
    size_m = patch.placement.picture_size_m
    if size_m is None:
        raise LookdownError(
            f"{patch.placement.size} does not say how large to print {name}. "
            "Give a length with --size: 1.22m, 4ft or 2x3ft."
        )
    return 1000 * size_m[0], 1000 * size_m[1]


def _write(files: dict[Path, bytes], overwrite: bool) -> None:
    """Files that are already right are left, so the same command finishes a print that was stopped."""
    to_write = [path for path in files if not (path.is_file() and path.read_bytes() == files[path])]
    if not overwrite:
        for path in to_write:
            refuse_to_overwrite(path)
    for path in to_write:
        write_bytes(path, files[path])


def _notes(patch: Patch, size: str | None, aspect: float) -> list[str]:
    notes = []
    rows, columns = patch.pixels.shape[:2]
    if size and not math.isclose(columns / rows, aspect, rel_tol=0.05):
        notes.append(f"The picture is {columns}x{rows} px, so it is stretched to fill {size}.")
    if patch.placement.kind == "strips":
        notes.append(
            "Cut the print into its three strips. Going clockwise round the target, lay the top one along "
            "one side, the middle one across an end and the last along the other side, top edges outwards."
        )
    if patch.placement.opacity < 1:
        notes.append(f"The patch was made at opacity {patch.placement.opacity:g}, but a print is opaque.")
    return notes
