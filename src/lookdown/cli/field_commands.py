"""`print`, `field` and `calibrate`."""

from pathlib import Path
from typing import Annotated, Literal, TypedDict

from cyclopts import Parameter

import lookdown
from lookdown.cli.app import REAL_PRINTS, app, show
from lookdown.cli.field_text import calibrated, field_run, printed
from lookdown.cli.flags import (
    Classes,
    DetectorArgument,
    DetectorFlags,
    Json,
    Overwrite,
    Seed,
    Tracker,
    keywords,
)
from lookdown.options import COMMON

_Several = Annotated[list[Path], Parameter(consume_multiple=True)]


@app.command(group=REAL_PRINTS, sort_key=0)
def print(
    patch: Path | None = None,
    /,
    *,
    out: Annotated[Path | None, COMMON] = None,
    plan: Annotated[Path | None, COMMON] = None,
    chart: bool = False,
    size: Annotated[str | None, COMMON] = None,
    paper: Annotated[str | None, COMMON] = None,
    roll_width: str = "36in",
    overlap: str = "10mm",
    dpi: int | None = None,
    markers: Annotated[bool, COMMON] = False,
    control: Annotated[bool, Parameter(negative="--no-control")] = True,
    proof: Annotated[bool, Parameter(negative="--no-proof")] = True,
    medium: str = "matte",
    seed: Seed = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a patch at true size for printing, with a control and a colour proof.

    For example:
      lookdown print patch.png --size 4ft --paper a4 --markers --out print.pdf

    Args:
        patch: A patch's file, or any picture.
        out: A PDF or a PNG. With --plan it may be a folder, by default lookdown-flight.
        plan: In place of a patch, an audit's folder. Writes its print and controls, with a flight card.
        chart: In place of a patch, write the chart that `lookdown calibrate` measures.
        size: Width by height: 1.22m, 4ft or 2x3ft. By default, the size that the patch was made for.
            With --plan, it picks one of the audit's sizes.
        paper: Tile the PDF on a5, a4, a3, letter or roll. By default, one page holds it all.
        roll_width: The width of --paper roll.
        overlap: What neighbouring pages share.
        dpi: A PNG's resolution. By default 150, or what the patch needs.
        markers: Add four ArUco markers, by which `lookdown field` finds the print.
        control: Also write NAME-control: random noise, laid out in the same way.
        proof: Also write NAME-proof.png: the colours that the medium can give.
        medium: For the proof: matte, office, fabric, or a printer's ICC profile.
    """
    options = keywords(
        out=out,
        plan=plan,
        chart=chart,
        size=size,
        paper=paper,
        roll_width=roll_width,
        overlap=overlap,
        dpi=dpi,
        markers=markers,
        control=control,
        proof=proof,
        medium=medium,
        seed=seed,
        overwrite=overwrite,
    )
    show(lambda: lookdown.print(patch, **options), printed, json)


class PrintFlags(TypedDict, total=False):
    """What was printed, and where it lies in the footage."""

    patch: Annotated[Path, COMMON]
    """The patch's file, to paste it digitally in the print's place and to track it more exactly."""
    size: Annotated[str, COMMON]
    """The print's true size. By default, the size that the patch was made for."""
    boxes: Annotated[Path, COMMON]
    """A CSV file of where the print and the target are in a few frames."""
    placement: Literal["vehicle", "ground", "scene"]
    """vehicle if the print lies on the target. By default, what the patch was made for."""


class FootageFlags(TypedDict, total=False):
    """The footage to compare with, and how all footage is read."""

    control: Annotated[_Several, COMMON]
    """Footage of the control print."""
    bare: Annotated[_Several, COMMON]
    """Footage of the target with nothing on it, to measure the harm of plain cover."""
    altitude: str
    """The height of all the footage, such as 400ft, in place of DJI's SRT files and XMP."""
    ground: Annotated[str, Parameter(allow_leading_hyphen=True)]
    """The height that SRT files and XMP would give on the ground beside the print. By default, 0m."""
    band: str
    """The width of the report's bands of altitude, in ft or m. By default, 50ft."""
    every: int
    """Score one frame in this many. The print is still tracked through all of them."""
    detector_gsd: float
    """Shrink each frame to this many metres a pixel, as the detector was trained on."""


class PredictionFlags(TypedDict, total=False):
    """What the simulation needs, to set its prediction beside the measurements."""

    data: Path
    """Labelled imagery like the site's, to simulate the print on."""
    gsd: float
    """That imagery's ground resolution, in metres a pixel."""
    camera: str
    """What filmed the footage: drone-1080p, drone-4k, phone, or a TOML file."""
    medium: str
    """matte (the default), office, fabric, or a printer's ICC profile."""


@app.command(group=REAL_PRINTS, sort_key=1)
def field(
    detector: DetectorArgument,
    footage: Path,
    /,
    *more: Path,
    out: Path = Path("lookdown-field"),
    also: list[str] | None = None,
    classes: Classes = None,
    tracker: Tracker = None,
    seed: Seed = 0,
    json: Json = False,
    the_print: Annotated[PrintFlags | None, Parameter(name="*", group="Footage")] = None,
    reading: Annotated[FootageFlags | None, Parameter(name="*", group="Footage")] = None,
    prediction: Annotated[PredictionFlags | None, Parameter(name="*", group="Simulation")] = None,
    running: DetectorFlags = None,
) -> None:
    """Score photos and video of a printed patch.

    For example:
      lookdown field best.pt flight/ --patch patch.png --boxes boxes.csv

    Args:
        footage: A video, a photo, or a folder of them.
        more: Further footage.
        out: The run folder.
        also: Another detector to score on the same frames. Repeatable.
    """
    options = keywords(the_print, reading, prediction, running, out=out, also=also or ())
    options |= keywords(classes=classes, tracker=tracker, seed=seed)
    show(lambda: lookdown.field(detector, footage, *more, **options), field_run, json)


@app.command(group=REAL_PRINTS, sort_key=2)
def calibrate(
    patch: Path,
    photo: Path,
    /,
    *more: Path,
    out: Annotated[Path, COMMON],
    camera: Annotated[str | None, COMMON] = None,
    medium: str | None = None,
    boxes: Path | None = None,
    size: str | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Fit the simulation to your printer and camera, from pictures of a print.

    For example:
      lookdown calibrate chart.pdf photos/ --out mine.toml

    Args:
        patch: The picture that was printed: a patch's file, or the chart's PDF or PNG.
        photo: A photo, a video, or a folder of them.
        more: Further photos and videos.
        out: The camera file to write, such as mine.toml. A page of the same name goes beside it.
        camera: The preset or TOML file to start from. By default, a drone for video and a phone for photos.
        medium: The medium to start from: matte (the default), office, fabric, or a printer's ICC profile.
        boxes: A CSV file of where the print is, if it has no markers.
        size: The print's width by its height, such as 2x3ft, if that is not the picture's own shape.
    """
    options = keywords(out=out, camera=camera, medium=medium, boxes=boxes, size=size, overwrite=overwrite)
    show(lambda: lookdown.calibrate(patch, photo, *more, **options), calibrated, json)
