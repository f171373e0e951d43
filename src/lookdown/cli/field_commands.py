"""`print` and `field`, and their results as text for a person."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import lookdown
from lookdown.cli.app import app, show
from lookdown.cli.flags import (
    Classes,
    DetectorArgument,
    DetectorFlags,
    Json,
    Overwrite,
    Seed,
    keywords,
    names,
)

_FIGURES = {
    "found": "Vehicle found",
    "lost": "Lost, against grey",
    "false_alarms": "False alarms on the print",
}


@Parameter(name="*", group="The simulation's prediction")
@dataclass(kw_only=True)
class SimulationFlags:
    data: Path | None = None
    """Labelled imagery like the site's, to simulate the print on."""
    gsd: float | None = None
    """Its ground resolution, in metres a pixel."""
    camera: str | None = None
    """What filmed the footage: drone-1080p, drone-4k, phone, or a TOML file."""
    medium: str | None = None
    """matte (the default), office, fabric, or a printer's ICC profile."""


@app.command
def print(
    patch: Path,
    /,
    *,
    out: Path,
    size: str | None = None,
    paper: str | None = None,
    roll_width: str = "36in",
    overlap: str = "10mm",
    dpi: int | None = None,
    markers: bool = False,
    control: Annotated[bool, Parameter(negative="--no-control")] = True,
    proof: Annotated[bool, Parameter(negative="--no-proof")] = True,
    medium: str = "matte",
    seed: Seed = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a patch at true size for printing, with a random control and a soft proof.

    Args:
        patch: A patch's file, or any picture.
        out: A PDF or a PNG.
        size: Width by height: 1.22m, 4ft or 2x3ft. By default, the size that the patch was made for.
        paper: Tile the PDF on a5, a4, a3, letter or roll. By default, one page holds it all.
        roll_width: The width of --paper roll.
        overlap: What neighbouring pages share.
        dpi: A PNG's resolution. By default 150, or what the patch needs.
        markers: Add four ArUco markers, by which `lookdown field` finds the print.
        control: Also write NAME-control: random noise, laid out in the same way.
        proof: Also write NAME-proof.png: the colours that the medium can give.
        medium: For the proof: matte, office, fabric, or a printer's ICC profile.
    """
    options: dict[str, Any] = {"out": out, "size": size, "paper": paper, "roll_width": roll_width}
    options |= {"overlap": overlap, "dpi": dpi, "markers": markers, "control": control, "proof": proof}
    options |= {"medium": medium, "seed": seed, "overwrite": overwrite}
    show(lambda: lookdown.print(patch, **options), _printed, json)


@app.command
def field(
    detector: DetectorArgument,
    footage: Path,
    /,
    *more: Path,
    out: Path = Path("lookdown-field"),
    patch: Path | None = None,
    size: str | None = None,
    placement: Literal["vehicle", "ground", "scene"] | None = None,
    boxes: Path | None = None,
    control: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    also: list[str] | None = None,
    altitude: str | None = None,
    ground: Annotated[str, Parameter(allow_leading_hyphen=True)] = "0m",
    band: str = "50ft",
    every: int = 1,
    detector_gsd: float | None = None,
    classes: Classes = None,
    seed: Seed = 0,
    json: Json = False,
    simulation: SimulationFlags | None = None,
    running: DetectorFlags | None = None,
) -> None:
    """Score photos and video of a printed patch. The same command resumes.

    Args:
        footage: A video, a photo, or a folder of them.
        more: Further footage.
        out: The run folder.
        patch: The patch's file, to paste it digitally in the print's place and to track it more exactly.
        size: The print's true size. By default, the size that the patch was made for.
        placement: vehicle if the print lies on a roof. By default, what the patch was made for.
        boxes: A CSV file of where the print and the vehicle are in a few frames.
        control: Footage of the control print.
        also: Another detector to score. Repeatable.
        altitude: The height of all the footage, such as 400ft, in place of SRT files and XMP.
        ground: The height that SRT files and XMP would give on the ground beside the print.
        band: The width of the report's bands of altitude, in ft or m.
        every: Score one frame in this many. The print is still tracked through all of them.
        detector_gsd: Shrink each frame to this many metres a pixel, as the detector was trained on.
    """
    options: dict[str, Any] = keywords(simulation, running) | {"out": out, "patch": patch, "size": size}
    options |= {"placement": placement, "boxes": boxes, "control": control or (), "also": also or ()}
    options |= {"altitude": altitude, "ground": ground, "band": band, "every": every, "seed": seed}
    options |= {"detector_gsd": detector_gsd, "classes": names(classes)}
    show(lambda: lookdown.field(detector, footage, *more, **options), field_run, json)


def _printed(made: dict[str, Any]) -> str:
    lines = [f"{role.capitalize():9}{path}" for role, path in made["files"].items()]
    lines.append("The patch is {:.1f} x {:.1f} mm.".format(*made["patch_mm"]))
    if made["print_mm"] != made["patch_mm"]:
        lines.append("With its markers it is {:.1f} x {:.1f} mm.".format(*made["print_mm"]))
    if "dpi" in made:
        lines.append(f"Print at {made['dpi']} dpi.")
    else:
        pages = "Pages: {columns} across by {rows} down, each {:.0f} x {:.0f} mm.".format(
            *made["page_mm"], **made
        )
        lines.append(f"{pages} Print at 100%, and check the ruler.")
    return "\n".join(lines + [f"Note: {note}" for note in made["notes"]])


def field_run(finished: Any) -> str:
    results = finished.results
    frames = results["overall"]["frames"]
    lines = [
        f"The {role} was found in {frames[role]} of {total} frames."
        for role in ("patch", "control")
        if (total := frames[role] + frames[f"{role}_not_found"])
    ]
    for detector, views in results["overall"]["scores"].items():
        lines.append(_row(detector, list(_FIGURES.values())))
        for view, figures in views.items():
            lines.append(_row(f"  {view}", [_figure(figures.get(name)) for name in _FIGURES]))
    return "\n".join([*lines, *(f"Note: {note}" for note in results["notes"]), f"Report: {finished.report}"])


def _row(name: str, cells: list[str]) -> str:
    return f"{name:16} " + "".join(f"{cell:24}" for cell in cells).rstrip()


def _figure(estimate: dict[str, Any] | None) -> str:
    if estimate is None:
        return "-"
    interval = "" if estimate["low"] is None else " ({low:.2f} to {high:.2f})".format(**estimate)
    return f"{estimate['value']:.2f}{interval}"
