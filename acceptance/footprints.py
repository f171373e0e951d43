"""Footprints estimated from upright boxes alone, against outlines that the estimator was not fitted on."""

import time
from dataclasses import replace

import numpy as np
from PIL import Image

from acceptance.harness import DATA, OIRDS, run_parts
from lookdown import load_data
from lookdown.scenes.detections import Detections
from lookdown.scenes.footprint_scale import with_estimated_resolution
from lookdown.scenes.footprints import footprints_of
from lookdown.scenes.rasters import ArrayRaster, to_8_bit
from lookdown.scenes.resampling import resized


def errors(scenes):
    """For each outlined target: degrees off in heading, the share off in width, and whether it was sure."""
    rows = []
    for scene in scenes:
        outlined = replace(scene, truth=scene.truth[scene.truth.is_oriented])
        true = footprints_of(outlined)
        guess = footprints_of(replace(outlined, truth=outlined.truth.upright()))
        turns = np.degrees(abs((guess.headings - true.headings + np.pi / 2) % np.pi - np.pi / 2))
        rows.append(np.column_stack([turns, abs(guess.widths / true.widths - 1), guess.sure]))
    turns, widths, sure = np.concatenate(rows).T
    return turns, widths, sure.astype(bool)


def turned(scene, degrees):
    """The whole image turned clockwise, so that targets which were parked upright lie at an angle."""
    picture = Image.fromarray(to_8_bit(scene.read())).rotate(-degrees, Image.Resampling.BICUBIC, expand=True)
    points = (
        (scene.truth.corners - (scene.width / 2, scene.height / 2))
        @ (1, 1j)
        * np.exp(1j * np.radians(degrees))
    )
    corners = np.stack([points.real + picture.width / 2, points.imag + picture.height / 2], axis=-1)
    truth = Detections.of_corners(corners, scene.truth.labels)
    return replace(scene, raster=ArrayRaster(np.asarray(picture)), truth=truth)


def _check(ledger, name, scenes):
    started = time.process_time()
    turns, widths, sure = errors(scenes)
    milliseconds = 1000 * (time.process_time() - started) / len(turns)
    right = turns <= 15
    ledger.check(f"{name}: share of {len(turns)} headings within 15 degrees", right.mean(), ">=", 0.85)
    ledger.check(f"{name}: median error in width", np.median(widths), "<=", 0.15)
    ledger.note(f"{name}: sure of", f"{sure.mean():.3f}, of which {right[sure].mean():.3f} are right")
    ledger.note(f"{name}: CPU time for each target, with reading", f"{milliseconds:.1f} ms")


def footprints(ledger, folder):
    """Headings and widths on OIRDS's test scenes at three scales and on DOTA, and the ground resolution."""
    oirds = load_data(OIRDS / "test.json")
    dota = load_data(DATA / "formats/dota")
    _check(ledger, "OIRDS", oirds.scenes)
    _check(ledger, "OIRDS at half size", [resized(scene, 0.5) for scene in oirds.scenes])
    _check(ledger, "OIRDS at five times the size", [resized(scene, 5) for scene in oirds.scenes])
    _check(ledger, "DOTA", dota.scenes)
    buses = load_data(DATA / "formats/dota", classes=["large-vehicle"]).scenes
    _check(ledger, "DOTA's buses", buses)
    _check(ledger, "DOTA's buses, turned 45 degrees", [turned(scene, 45) for scene in buses])
    for name, data in {"OIRDS": oirds, "DOTA": dota}.items():
        unstated = [replace(scene, gsd_m=None, truth=scene.truth.upright()) for scene in data.scenes]
        _, estimate = with_estimated_resolution(replace(data, scenes=unstated))
        stated_m = np.median([scene.gsd_m for scene in data.scenes])
        ledger.note(f"{name}, stated as {stated_m:.3g} m a pixel", estimate.sentence())


if __name__ == "__main__":
    run_parts({"footprints": footprints}, "acceptance")
