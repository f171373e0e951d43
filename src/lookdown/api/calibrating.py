"""`calibrate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lookdown.api.options import conditions_from
from lookdown.errors import LookdownError
from lookdown.fieldwork.calibration.camera_file import camera_text, camera_values
from lookdown.fieldwork.calibration.limits import limits_of, measured_keys
from lookdown.fieldwork.calibration.measuring import Calibration, CellErrors, measure
from lookdown.fieldwork.calibration.original import Original, read_original
from lookdown.fieldwork.calibration.sightings import Rejections, Sighting, find_sightings
from lookdown.fieldwork.footage.boxes import read_boxes
from lookdown.fieldwork.footage.files import list_footage
from lookdown.fieldwork.locating.fitting import PrintFitter
from lookdown.records import Json
from lookdown.reports.calibration_page import render_calibration_page
from lookdown.results.calibration import CalibrationResults, ColourErrors, UsedPicture
from lookdown.results.field import Role
from lookdown.runs.atomic import refuse_to_overwrite, write_bytes
from lookdown.runs.folder import reserved
from lookdown.runs.workers import require_alone
from lookdown.units import Size

_NARROWEST_4K_PX = 2700


def calibrate(
    patch: str | Path,
    *photos: str | Path,
    out: str | Path,
    camera: Any = None,
    medium: str | Path | None = None,
    boxes: str | Path | None = None,
    size: str | None = None,
    overwrite: bool = False,
) -> Json:
    """Measure a printer and a camera from photos or video of a print, and write a camera file for `camera=`.

    `patch` is the picture that was printed, or the chart's PDF. The fit starts from `camera` and `medium`.
    A page that sets the simulations beside the photographs is written beside `out`.
    """
    require_alone("calibrate")
    out = Path(out)
    if out.suffix != ".toml":
        raise LookdownError(f"{out} must end in .toml, as --camera takes only such files.")
    page = _page_beside(out)
    # Checked now, so that a slip is reported before the footage is read.
    conditions_from(camera, None, medium)
    original = read_original(patch)
    listing = list_footage({Role.PATCH: photos}, other_inputs=[patch, boxes, out, page])
    user_boxes = read_boxes(Path(boxes), listing.files) if boxes else {}
    with reserved(out):
        if not overwrite:
            refuse_to_overwrite(out)
            refuse_to_overwrite(page)
        rejections = Rejections()
        sightings = find_sightings(listing.files, user_boxes, _fitter(original, size), rejections)
        start = conditions_from(camera or _likely_camera(sightings), None, medium)
        calibration = measure(original, sightings, start, rejections)
        notes = [*limits_of(calibration, original), *rejections.notes(), *listing.notes()]
        results = _results(calibration, original, out, notes)
        # A file's name may hold bytes that are not UTF-8.
        write_bytes(
            page, render_calibration_page(results, calibration, original).encode(errors="backslashreplace")
        )
        write_bytes(out, camera_text(results.camera, results.measured).encode())
    return results.as_json()


def _page_beside(out: Path) -> Path:
    return out.with_suffix(".html")


def _results(calibration: Calibration, original: Original, out: Path, notes: list[str]) -> CalibrationResults:
    measured = measured_keys(calibration)
    pictures = [
        UsedPicture(
            file=overview.sighting.file.name,
            frame=overview.sighting.frame,
            side_px=round(overview.sighting.side_px, 1),
            delta_e=_mean_errors(calibration.errors, number),
        )
        for number, overview in enumerate(calibration.overviews)
    ]
    return CalibrationResults(
        out=str(out),
        page=str(_page_beside(out)),
        patch=original.name,
        started_from=calibration.start.camera.name,
        camera=camera_values(calibration.camera, measured),
        measured=measured,
        delta_e=_mean_errors(calibration.errors, slice(None)),
        delta_e_in_typical_light=round(float(calibration.errors.calibrated_in_typical_light.mean()), 2),
        pictures=pictures,
        notes=notes,
    )


def _fitter(original: Original, size: str | None) -> PrintFitter:
    if size is None:
        return PrintFitter(original.pixels.shape[1] / original.pixels.shape[0], original.pixels)
    return PrintFitter(Size(size).width / Size(size).height, original.pixels)


def _likely_camera(sightings: Sequence[Sighting]) -> str:
    """Video, and a photo that records its height, are taken to be a drone's."""
    first = sightings[0]
    if not (first.file.is_video or first.from_drone):
        return "phone"
    return "drone-4k" if first.frame_width_px >= _NARROWEST_4K_PX else "drone-1080p"


def _mean_errors(errors: CellErrors, pictures: int | slice) -> ColourErrors:
    return ColourErrors(
        pasted=round(float(errors.pasted[pictures].mean()), 2),
        default=round(float(errors.default[pictures].mean()), 2),
        calibrated=round(float(errors.calibrated[pictures].mean()), 2),
    )
