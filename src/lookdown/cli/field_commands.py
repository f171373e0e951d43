"""`print`, `field` and `calibrate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import lookdown
from lookdown.cli.app import app, show
from lookdown.cli.field_text import calibrated, field_run, printed
from lookdown.cli.flags import Classes, DetectorArgument, DetectorFlags, Json, Overwrite, Seed, keywords

_Several = Annotated[list[Path] | None, Parameter(consume_multiple=True)]
_IN_SIMULATION = Parameter(group="The simulation's prediction")


@app.command
def print(
    patch: Path | None = None,
    /,
    *,
    out: Path,
    chart: bool = False,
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
        chart: In place of a patch, write the chart that `lookdown calibrate` measures.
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
    options = keywords(
        out=out,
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
    control: _Several = None,
    bare: _Several = None,
    also: list[str] | None = None,
    altitude: str | None = None,
    ground: Annotated[str, Parameter(allow_leading_hyphen=True)] = "0m",
    band: str = "50ft",
    every: int = 1,
    detector_gsd: float | None = None,
    classes: Classes = None,
    tracker: str | None = None,
    seed: Seed = 0,
    json: Json = False,
    data: Annotated[Path | None, _IN_SIMULATION] = None,
    gsd: Annotated[float | None, _IN_SIMULATION] = None,
    camera: Annotated[str | None, _IN_SIMULATION] = None,
    medium: Annotated[str | None, _IN_SIMULATION] = None,
    running: DetectorFlags = None,
) -> None:
    """Score photos and video of a printed patch. The same command resumes.

    Args:
        footage: A video, a photo, or a folder of them.
        more: Further footage.
        out: The run folder.
        patch: The patch's file, to paste it digitally in the print's place and to track it more exactly.
        size: The print's true size. By default, the size that the patch was made for.
        placement: vehicle if the print lies on the target. By default, what the patch was made for.
        boxes: A CSV file of where the print and the target are in a few frames.
        control: Footage of the control print.
        bare: Footage of the target with nothing on it, to measure the harm of plain cover.
        also: Another detector to score. Repeatable.
        altitude: The height of all the footage, such as 400ft, in place of SRT files and XMP.
        ground: The height that SRT files and XMP would give on the ground beside the print.
        band: The width of the report's bands of altitude, in ft or m.
        every: Score one frame in this many. The print is still tracked through all of them.
        detector_gsd: Shrink each frame to this many metres a pixel, as the detector was trained on.
        tracker: For whole passes: bytetrack (the default), sort, or a file of your tracker's settings.
        data: Labelled imagery like the site's, to simulate the print on.
        gsd: Its ground resolution, in metres a pixel.
        camera: What filmed the footage: drone-1080p, drone-4k, phone, or a TOML file.
        medium: matte (the default), office, fabric, or a printer's ICC profile.
    """
    options = keywords(
        running,
        out=out,
        patch=patch,
        size=size,
        placement=placement,
        boxes=boxes,
        control=control or (),
        bare=bare or (),
        also=also or (),
        altitude=altitude,
        ground=ground,
        band=band,
        every=every,
        detector_gsd=detector_gsd,
        classes=classes,
        tracker=tracker,
        seed=seed,
        data=data,
        gsd=gsd,
        camera=camera,
        medium=medium,
    )
    show(lambda: lookdown.field(detector, footage, *more, **options), field_run, json)


@app.command
def calibrate(
    patch: Path,
    photo: Path,
    /,
    *more: Path,
    out: Path,
    camera: str | None = None,
    medium: str | None = None,
    boxes: Path | None = None,
    size: str | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Measure your printer and camera from photos or video of a print, for --camera to use.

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
