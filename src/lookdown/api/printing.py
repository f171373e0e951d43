"""`print`."""

import math
from pathlib import Path
from typing import Any

from lookdown.api.options import Options, check_options
from lookdown.errors import LookdownError
from lookdown.fieldwork.printing.artwork import Artwork, png_of, random_control
from lookdown.fieldwork.printing.paper import lay_out
from lookdown.fieldwork.printing.pdf import pdf_of
from lookdown.fieldwork.printing.proof import soft_proof
from lookdown.patches.patch import Patch
from lookdown.runs.atomic import refuse_to_overwrite, write_bytes
from lookdown.units import metres


def print(
    patch: str | Path,
    *,
    out: str | Path,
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
) -> dict[str, Any]:
    """Write a patch at true size as a PDF or PNG, with a random control and a soft proof beside it."""
    check_options({"seed": seed}, Options)
    source, out = Path(patch), Path(out)
    paths = _paths(source, out, control, proof)
    as_pdf = _is_pdf(out, paper, dpi)
    loaded = Patch.load(source, size=size)
    width_mm, height_mm = _size_mm(loaded, source)
    textures = {"patch": loaded.pixels}
    if control:
        textures["control"] = random_control(loaded.pixels, width_mm, height_mm, seed)

    files, made = {}, dict[str, Any]()
    if proof:
        files["proof"] = soft_proof(loaded.pixels, width_mm / height_mm, str(medium))
    for role, pixels in textures.items():
        artwork = Artwork.of(pixels, width_mm, height_mm, role if markers else None)
        made["print_mm"] = [artwork.width_mm, artwork.height_mm]
        if as_pdf:
            lengths_mm = 1000 * metres(roll_width, "--roll-width"), 1000 * metres(overlap, "--overlap", True)
            layout = lay_out(artwork.width_mm, artwork.height_mm, paper and paper.lower(), *lengths_mm)
            files[role] = pdf_of(artwork, layout, f"{role.capitalize()}, {width_mm:.1f} x {height_mm:.1f} mm")
            made |= {"page_mm": list(layout.page_mm), "rows": layout.rows, "columns": layout.columns}
        else:
            files[role], dpi = png_of(artwork, dpi)
            made["dpi"] = dpi
    _write({paths[role]: content for role, content in files.items()}, overwrite)
    return made | {
        "files": {role: str(path) for role, path in paths.items()},
        "patch_mm": [width_mm, height_mm],
        "notes": _notes(loaded, size, width_mm / height_mm),
    }


def _paths(source: Path, out: Path, control: bool, proof: bool) -> dict[str, Path]:
    if out.suffix.lower() not in (".pdf", ".png"):
        raise LookdownError(f"{out} must end in .pdf or .png: lossy formats such as JPEG destroy a patch.")
    paths = {"patch": out}
    if control:
        paths["control"] = out.with_stem(f"{out.stem}-control")
    if proof:
        paths["proof"] = out.with_name(f"{out.stem}-proof.png")
    for path in paths.values():
        if path.exists() and source.exists() and path.samefile(source):
            raise LookdownError(f"{path} is the patch itself. Give another --out.")
    return paths


def _write(files: dict[Path, bytes], overwrite: bool) -> None:
    """Files that are already right are left, so the same command finishes a print that was stopped."""
    missing = [path for path in files if not (path.is_file() and path.read_bytes() == files[path])]
    for path in [] if overwrite else missing:
        refuse_to_overwrite(path)
    for path in missing:
        write_bytes(path, files[path])


def _is_pdf(out: Path, paper: str | None, dpi: int | None) -> bool:
    as_pdf = out.suffix.lower() == ".pdf"
    if paper and not as_pdf:
        raise LookdownError(
            f"--paper makes several pages, and {out} holds one. Give an --out that ends in .pdf."
        )
    if dpi is not None and as_pdf:
        raise LookdownError(f"--dpi is for a PNG. {out} is exact at any resolution, so leave it out.")
    return as_pdf


def _size_mm(patch: Patch, source: Path) -> tuple[float, float]:
    size_m = patch.placement.size.in_metres
    if size_m is None:
        raise LookdownError(
            f"{patch.placement.size} does not say how large to print {source}. "
            "Give a length with --size: 1.22m, 4ft or 2x3ft."
        )
    return 1000 * size_m[0], 1000 * size_m[1]


def _notes(patch: Patch, size: str | None, aspect: float) -> list[str]:
    notes = []
    rows, columns = patch.pixels.shape[:2]
    if size and not math.isclose(columns / rows, aspect, rel_tol=0.05):
        notes.append(f"The picture is {columns}x{rows} px, so it is stretched to fill {size}.")
    if patch.placement.opacity < 1:
        notes.append(f"The patch was made at opacity {patch.placement.opacity:g}, but a print is opaque.")
    return notes
