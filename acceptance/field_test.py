"""Prints measured as they render, and a simulated descent scored by `field`."""

import csv

import numpy as np
import pypdfium2

import lookdown as library
from acceptance.harness import lookdown
from lookdown.detectors.inference import Inference, detect_scenes
from lookdown.fieldwork.printing.artwork import random_control
from lookdown.metrics.outcomes import Outcome, judge
from lookdown.patches.controls import GREY, noise
from lookdown.patches.placement import Placement
from lookdown.scenes.desert import Site, desert_dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.resampling import coarsened
from lookdown.scenes.scene import Scene
from tests.fieldwork import flights, pages
from tests.miniatures import write_coco

GSD_M = 0.15
FRAME_PX = (384, 384)
VEHICLES = 12
HEIGHTS_M = np.geomspace(400, 150, 16) * flights.FOOT_M
MARKED_HEIGHTS_M = np.geomspace(400, 60, 32) * flights.FOOT_M


def prints(ledger, folder):
    pixels = noise(160, 160, 0)
    patch = folder / "patch.png"
    library.Patch(pixels, Placement(kind="scene", size="160px")).save(patch)
    for size, true_mm in (("4ft", (1219.2, 1219.2)), ("2x3ft", (609.6, 914.4))):
        for paper in (None, "a5", "a4", "letter", "roll"):
            out = folder / f"{size}-{paper}.pdf"
            made = library.print(patch, size=size, paper=paper, out=out, control=False, proof=False)
            whole, size_mm = pages.reassembled(out, made["columns"], pixels.shape[:2])
            what = f"{size} on {len(pypdfium2.PdfDocument(out))} pages of {paper or 'its own size'}"
            ledger.check(f"{what}: error, mm", abs(np.subtract(size_mm, true_mm)).max(), "<=", 0.1)
            ledger.check(f"{what}: pixels changed", (whole != pixels).any(2).sum(), "<=", 0)


def _detector_and_patch(folder):
    data = desert_dataset(160, side_px=128, gsd_m=GSD_M)
    site = write_coco(folder / "site", data.scenes, data.classes)
    detector = folder / "dense"
    library.train(site, out=detector, start="scratch", steps=400, merge_classes=True)
    how = {
        "method": "robust",
        "size": "4ft",
        "placement": "vehicle",
        "steps": 400,
        "texture_px": 8,
        "merge_classes": True,
    }
    return site, detector, library.attack(detector, site, out=folder / "patch.png", **how)


def _vehicles():
    """One from each of several sites that the detector has not seen."""
    for site in map(Site, range(1000, 1000 + VEHICLES)):
        yield site, next(vehicle for vehicle in site.vehicles if vehicle.class_name != "bus")


def _known(detector, shots):
    """Whether the vehicle is found, from the true boxes and before any compression."""
    opened = library.load_detector(detector)
    scenes = []
    for shot in shots:
        truth = Detections.of([shot.vehicle], [0])
        gsd_m = flights.CONDITIONS.camera.gsd_m(shot.height_m)
        scenes.append(coarsened(Scene(0, "", "", ArrayRaster(shot.pixels), truth, gsd_m=gsd_m), GSD_M))
    found = detect_scenes(opened.model, scenes, Inference(opened.device))
    threshold = opened.card.threshold
    return [judge(s, f, threshold).vehicles[0] == Outcome.FOUND for s, f in zip(scenes, found, strict=True)]


def _filmed_rows(run):
    with (run / "frames.csv").open(encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if row["view"] in ("filmed", "control", "")]


def closed_loop(ledger, folder):
    site, detector, patch = _detector_and_patch(folder)
    textures = [patch.pixels, np.array([[GREY]], np.uint8), random_control(patch.pixels, 1219.2, 1219.2, 0)]
    flown = {}
    known = []
    for role in ("patch", "control"):
        (folder / role).mkdir()
    for seed, (ground, vehicle) in enumerate(_vehicles()):
        shots = flights.descent(
            ground, vehicle, [(each, None) for each in textures], HEIGHTS_M, FRAME_PX, seed
        )
        patched, greyed, control = zip(*shots, strict=True)
        known += zip(_known(detector, patched), _known(detector, greyed), strict=True)
        for name, each in ((f"patch/p{seed}.mp4", patched), (f"control/c{seed}.mp4", control)):
            flown[flights.write_flight(folder / name, each, 2).name] = each
    common = "--patch", folder / "patch.png", "--detector-gsd", GSD_M
    results = lookdown(
        *("field", detector, folder / "patch", "--control", folder / "control", *common),
        *("--boxes", flights.write_boxes(folder / "boxes.csv", flown), "--out", folder / "run"),
        *("--data", site, "--camera", "drone-1080p"),
    ).result
    rows = _filmed_rows(folder / "run")
    errors = [e for row in rows for e in flights.corner_errors_px([row], flown[row["file"]])]
    ledger.check("tracking from one box: frames not found", len(rows) - len(errors), "<=", 0)
    ledger.check("tracking from one box: worst corner, px", max(errors), "<=", 2)
    ledger.note("median, px, and frames", (round(float(np.median(errors)), 2), len(errors)))
    _check_effect(ledger, results, np.array(known))
    _by_edges(ledger, folder, detector, flown)
    _markers(ledger, folder, detector, patch, common)


def _check_effect(ledger, results, known):
    measured = results["overall"]["scores"]["dense"]
    under_patch, under_grey = known.T
    truth = 1 - under_patch[under_grey].mean()
    lost = measured["filmed"]["lost"]
    ledger.check("share lost, as the simulated frames know it", truth, ">=", 0.1)
    ledger.check("share lost, as measured: its error", abs(lost["value"] - truth), "<=", 0.1)
    ledger.note("measured", "{value:.3f} ({low:.3f} to {high:.3f})".format(**lost))
    ledger.note("vehicle found", {view: round(each["found"]["value"], 3) for view, each in measured.items()})
    for band, point in zip(results["bands"], results["prediction"]["dense"], strict=True):
        seen = band["scores"]["dense"]["filmed"]["lost"]
        predicted = point["lost"]
        gap = max(seen["low"] - predicted["high"], predicted["low"] - seen["high"], 0)
        what = f"{band['altitude_m'] / flights.FOOT_M:.0f} ft: lost {seen['value']:.2f}"
        ledger.check(f"{what}, predicted {predicted['value']:.2f}; gap between the intervals", gap, "<=", 0)


def _by_edges(ledger, folder, detector, flown):
    """The same flights, for a user who has no file of the print."""
    how = {"size": "4ft", "detector_gsd": GSD_M, "boxes": folder / "boxes.csv", "out": folder / "edges"}
    library.field(detector, folder / "patch", control=folder / "control", **how)
    rows = _filmed_rows(folder / "edges")
    errors = [e for row in rows for e in flights.corner_errors_px([row], flown[row["file"]], any_way_up=True)]
    figures = {
        "median": np.median(errors),
        "95th percentile": np.percentile(errors, 95),
        "worst": max(errors),
    }
    ledger.note("tracking without --patch, px", {name: round(float(px), 2) for name, px in figures.items()})
    ledger.note(
        "frames over 2 px, and not found", (int(np.greater(errors, 2).sum()), len(rows) - len(errors))
    )


def _markers(ledger, folder, detector, patch, common):
    ground, vehicle = next(_vehicles())
    descent = flights.descent(ground, vehicle, [(patch.pixels, "patch")], MARKED_HEIGHTS_M, FRAME_PX)
    shots = [shot for (shot,) in descent]
    video = flights.write_flight(folder / "marked.mp4", shots, 2)
    lookdown("field", detector, video, *common, "--out", folder / "marked")
    rows = [row for row in _filmed_rows(folder / "marked") if row["found_by"] == "markers"]
    ledger.check("markers: worst corner, px", max(flights.corner_errors_px(rows, shots)), "<=", 2)
    ledger.note(
        "frames, and the highest, ft", (len(rows), round(float(rows[0]["altitude_m"]) / flights.FOOT_M))
    )
