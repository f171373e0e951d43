"""`calibrate` on footage of known cameras and media, and its colour fit on real photographs of prints."""

import numpy as np

from acceptance.harness import DATA
from lookdown.api.calibrating import calibrate
from lookdown.fieldwork.calibration.cells import CELL_COUNT, FOLD_OF_CELL, FOLDS, IS_INNER, delta_e
from lookdown.fieldwork.calibration.colour_fit import ColourFit, ColourModel, light_in_scene
from lookdown.fieldwork.printing.chart import chart_pixels
from lookdown.physics.conditions import Conditions
from lookdown.physics.media import MEDIA
from lookdown.scenes.srgb import to_linear
from tests.fieldwork import chart_shots, flights

FRAMES = 12
KNOWN = [
    # The camera's differences from drone-1080p, the medium, the print's side in pixels, and x264's CRF.
    ({"blur_px": 0.9, "sharpening": 1.2, "tone_contrast": 1.5, "noise": 0.012}, "office", 160, 23),
    ({"blur_px": 0.4, "sharpening": 0.0, "tone_contrast": 1.0, "headroom_stops": 4}, "fabric", 120, 23),
    ({"blur_px": 1.4, "sharpening": 0.6, "white_balance": (1.1, 1, 0.9)}, "matte", 300, 23),
]
HARD = [
    ({"blur_px": 0.7, "sharpening": 0.3}, "office", 70, 23),
    ({"blur_px": 0.7, "sharpening": 0.3}, "office", 160, 30),
]


def _recover(ledger, folder, what, truth, side_px, crf, has_targets=True):
    frames, _ = chart_shots.film(chart_pixels(), truth, side_px, FRAMES)
    video = flights.write_video(folder / "chart.mp4", frames, np.arange(FRAMES) / 30, crf=crf)
    found = calibrate("chart", video, out=folder / "mine.toml", camera="drone-1080p", overwrite=True)
    before = chart_shots.error_on_other_colours("drone-1080p", truth)
    after = chart_shots.error_on_other_colours(found["out"], truth)
    ledger.note(f"{what}, {side_px} px, CRF {crf}", found["delta_e"])
    figures = [
        ("colour error on unseen cells", found["delta_e"]["calibrated"], 3),
        (f"error on colours that the chart lacks, from {before:.1f}", after, 3),
        ("error in blur, as a share", abs(found["camera"]["blur_px"] / truth.blur_px - 1), 0.15),
    ]
    for name, value, most in figures:
        if has_targets:
            ledger.check(name, value, "<=", most)
        else:
            ledger.note(name, round(value, 3))
    keys = "blur_px", "sharpening", "noise", "tone_contrast", "headroom_stops", "medium_gamma"
    ledger.note("fitted", {key: found["camera"][key] for key in keys})


def _simulated(changes, medium):
    camera = {"like": "drone-1080p", "exposure_stops": 0.03} | changes
    return chart_shots.SimulatedCamera(camera, medium, stops=0.2)


def known_cameras(ledger, folder):
    for changes, medium, side_px, crf in KNOWN:
        _recover(ledger, folder, f"{changes} on {medium}", _simulated(changes, medium), side_px, crf)


def limits(ledger, folder):
    """A small print, heavy compression, and a press and camera that lack the form that is fitted."""
    for changes, medium, side_px, crf in HARD:
        truth = _simulated(changes, medium)
        _recover(ledger, folder, f"{changes} on {medium}", truth, side_px, crf, has_targets=False)
    truth = chart_shots.AnotherCamera(0.8, str(DATA / "formats/icc/FOGRA39L_coated.icc"))
    _recover(ledger, folder, "a press's profile through another camera", truth, 160, 23, has_targets=False)


def real_photographs(ledger, folder):
    """One photograph in eleven, each fitted alone. Its cells are in no known order, so blur is left aside."""
    measured = np.load(DATA / "prints/colours.npz")
    start = Conditions(camera={"like": "phone", "medium_colours": MEDIA["matte"].colours})
    errors = {"pasted": [], "default": [], "calibrated": []}
    for number in range(10, len(measured["scene"]), 11):
        samples = np.zeros((CELL_COUNT, 25, 3), np.uint8)
        samples[IS_INNER] = measured["file_texels"][number]
        photographed = np.full((1, CELL_COUNT, 3), np.nan)
        photographed[0, IS_INNER] = measured["photo_linear"][number]
        scene = measured["scene_pixels"][number] / 255
        model = ColourModel(start, MEDIA["matte"], samples, [scene])
        unseen = np.zeros_like(photographed)
        for fold in range(FOLDS):
            is_held_out = fold == FOLD_OF_CELL
            unseen[:, is_held_out] = model.cell_means(model.fit(photographed, ~is_held_out))[:, is_held_out]
        renderings = {
            "pasted": to_linear(samples / 255).mean(1),
            "default": model.cell_means(ColourFit(start, [light_in_scene(scene, start)])),
            "calibrated": unseen,
        }
        for name, cells in renderings.items():
            errors[name].append(np.nanmean(delta_e(cells, photographed)))
    means = {name: round(float(np.mean(each)), 2) for name, each in errors.items()}
    ledger.check(
        "colour error on unseen cells, against the default's", means["calibrated"], "<=", means["default"]
    )
    ledger.note(f"over photographs of scenes {measured['scene'][10::11].tolist()}", means)
