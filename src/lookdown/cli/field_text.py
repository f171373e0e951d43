"""The results of `print`, `field` and `calibrate`, as text for a person."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lookdown.api.reporting import Run
    from lookdown.records import Json
    from lookdown.results.field import FieldResults


def printed(stored: Json) -> str:
    """The files that `print` wrote, and how to print them."""
    from lookdown.results.prints import PrintFiles

    made = PrintFiles.model_validate(stored)
    lines = [f"{name.capitalize():9}{path}" for name, path in made.files.items()]
    lines.append(f"The {next(iter(made.files))} is {_size(made.patch_mm, '.1f')}.")
    if made.print_mm != made.patch_mm:
        lines.append(f"With its markers it is {_size(made.print_mm, '.1f')}.")
    if made.page_mm:
        lines.append(
            f"Pages: {made.columns} across by {made.rows} down, each {_size(made.page_mm, '.0f')}. "
            "Print at 100%, and check the ruler."
        )
    else:
        lines.append(f"Print at {made.dpi} dpi.")
    lines += [f"Note: {note}" for note in made.notes]
    if made.plan:
        lines.append(f"What to do: open {made.files['card']}, which says how to fly and score the test.")
    return "\n".join(lines)


def field_run(finished: Run) -> str:
    """A field test's figures over all altitudes, and its conclusion for each detector."""
    from lookdown.conclusions.field import field_opening
    from lookdown.results.field import FieldResults

    results = FieldResults.model_validate(finished.results)
    frames = results.overall.frames
    counts = {
        "patch": (frames.patch, frames.patch_not_found),
        "control": (frames.control, frames.control_not_found),
        f"bare {results.noun}": (frames.bare, frames.bare_not_found),
    }
    lines = [
        f"The {name} was found in {found} of {found + not_found} frames."
        for name, (found, not_found) in counts.items()
        if found + not_found
    ]
    for detector in results.detectors:
        opening = field_opening(results, detector)
        lines += [
            *_table(results, detector),
            *_whole_passes(results, detector),
            opening.headline,
            f"What to do: {opening.next_step}",
        ]
    return "\n".join([*lines, *(f"Note: {note}" for note in results.notes), f"Report: {finished.report}"])


def calibrated(stored: Json) -> str:
    """What `calibrate` measured, and how well it matches."""
    from lookdown.conclusions.calibration import calibration_opening
    from lookdown.results.calibration import CalibrationResults

    results = CalibrationResults.model_validate(stored)
    opening = calibration_opening(results)
    errors = results.delta_e
    optics = [
        f"{key} {results.camera[key]:g}"
        for key in ("blur_px", "sharpening", "noise")
        if key in results.measured
    ]
    lines = [
        opening.headline,
        f"Colour error: pasted {errors.pasted:.1f}, default {errors.default:.1f}, "
        f"calibrated {errors.calibrated:.1f}. Pictures measured: {len(results.pictures)}.",
    ]
    if optics:
        lines.append(f"Measured: {', '.join(optics)}.")
    lines += [f"Note: {note}" for note in results.notes]
    return "\n".join(
        [*lines, f"Camera: {results.out}", f"Page: {results.page}", f"What to do: {opening.next_step}"]
    )


def _table(results: FieldResults, detector: str) -> list[str]:
    from lookdown.conclusions.wording import with_interval

    headings = {"found": f"{results.noun.capitalize()} found", "lost": "Lost, against grey"}
    if results.overall.frames.bare:
        headings["drop_from_bare"] = "Drop from bare"
    headings["false_alarms"] = "False alarms on the print"
    rows = [_row(detector, list(headings.values()))]
    for view, figures in results.overall.scores.get(detector, {}).items():
        estimates = figures.by_name()
        cells = [with_interval(estimates[name], "z.2f") if name in estimates else "-" for name in headings]
        rows.append(_row(f"  {view}", cells))
    return rows


def _whole_passes(results: FieldResults, detector: str) -> list[str]:
    views = results.passes[detector].views if detector in results.passes else {}
    return [
        f"Through a tracker, {view}: tracked in {figures.tracked_share:.0%} of frames, and never tracked in "
        f"{round(figures.never_tracked * figures.targets)} of {figures.targets} passes."
        for view, figures in views.items()
        if figures.never_tracked is not None and view in ("filmed", "control", "bare")
    ]


def _row(name: str, cells: list[str]) -> str:
    return f"{name:16} " + "".join(f"{cell:24}" for cell in cells).rstrip()


def _size(sides_mm: tuple[float, float], style: str) -> str:
    return f"{sides_mm[0]:{style}} x {sides_mm[1]:{style}} mm"
