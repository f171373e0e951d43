"""`print`."""

import math
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.fieldwork.printing.artwork import Artwork, random_control
from lookdown.fieldwork.printing.chart import CHART_TITLE, DEFAULT_CHART_SIZE, chart_pixels
from lookdown.fieldwork.printing.paper import lay_out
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


def print(
    patch: str | Path | None = None,
    *,
    out: str | Path,
    chart: bool = False,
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

    With `chart`, it writes the chart that `calibrate` measures instead, alone and with its markers.
    """
    check_options({"seed": seed}, Options)
    out = Path(out)
    _check_format(out, paper, dpi)
    loaded = _load(patch, chart, size)
    width_mm, height_mm = _size_mm(loaded, patch or "the chart")

    first = "chart" if chart else "patch"
    paths = {first: out}
    artworks = {
        first: Artwork.of(loaded.pixels, width_mm, height_mm, Role.PATCH if markers or chart else None)
    }
    contents = {}
    if control and not chart:
        paths["control"] = out.with_stem(f"{out.stem}-control")
        noise = random_control(loaded.pixels, width_mm, height_mm, seed)
        artworks["control"] = Artwork.of(noise, width_mm, height_mm, Role.CONTROL if markers else None)
    if proof and not chart:
        paths["proof"] = out.with_name(f"{out.stem}-proof.png")
        contents["proof"] = soft_proof(loaded.pixels, width_mm / height_mm, str(medium))
    for path in paths.values():
        if patch and path.exists() and path.samefile(patch):
            raise LookdownError(f"{path} is the patch itself. Give another --out.")

    sheet = artworks[first]
    made = PrintFiles(
        files={name: str(path) for name, path in paths.items()},
        patch_mm=(width_mm, height_mm),
        print_mm=(sheet.width_mm, sheet.height_mm),
        notes=_notes(loaded, size, width_mm / height_mm),
    )
    titles = {
        name: f"{CHART_TITLE if chart else name.capitalize()}, {width_mm:.1f} x {height_mm:.1f} mm"
        for name in artworks
    }
    if out.suffix.lower() == ".pdf":
        roll_mm = 1000 * metres(roll_width, "--roll-width")
        overlap_mm = 1000 * metres(overlap, "--overlap", any_sign=True)
        layout = lay_out(sheet.width_mm, sheet.height_mm, paper and paper.lower(), roll_mm, overlap_mm)
        contents |= {name: pdf_of(artwork, layout, titles[name]) for name, artwork in artworks.items()}
        made = made.model_copy(
            update={"page_mm": layout.page_mm, "rows": layout.rows, "columns": layout.columns}
        )
    else:
        dpi = dpi_for(sheet, dpi)
        contents |= {name: png_of(artwork, dpi, titles[name]) for name, artwork in artworks.items()}
        made = made.model_copy(update={"dpi": dpi})
    with reserved(out):
        _write({paths[name]: content for name, content in contents.items()}, overwrite)
    return made.as_json()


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


def _load(patch: str | Path | None, chart: bool, size: str | None) -> Patch:
    if chart and patch is None:
        return Patch(chart_pixels(), Placement(kind="scene", size=Size(size or DEFAULT_CHART_SIZE)))
    if chart or patch is None:
        raise LookdownError("Give a patch to print, or --chart for the calibration chart, but not both.")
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
