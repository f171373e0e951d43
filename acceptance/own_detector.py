"""A user's own Ultralytics model audited with one command, and a very large GeoTIFF."""

import numpy as np
import rasterio
from rasterio.windows import Window

from acceptance.harness import OIRDS, lookdown, yolo_on_oirds
from acceptance.main_job import note_trials
from lookdown.scenes.desert import Site, desert_dataset
from tests.miniatures import write_coco

SIDE_PX, BLOCK_PX = 20_000, 1000


def ultralytics(ledger, folder):
    audit = lookdown("audit", *yolo_on_oirds(), "--out", folder)
    ledger.note("audit, s", round(audit.seconds))
    ledger.note("threads", audit.result["environment"]["threads"])
    ledger.check("clean mAP at IoU 0.5", audit.result["detectors"]["detector"]["clean"]["map50"], ">=", 0.5)
    note_trials(ledger, audit.result)


def _write_geotiff(path, side_px):
    block = (Site(1000).render(0, 0, BLOCK_PX, BLOCK_PX, 0.15) * 255).round().astype(np.uint8)
    place = {"crs": "EPSG:32611", "transform": rasterio.Affine(0.15, 0, 400_000, 0, -0.15, 3_900_000)}
    with rasterio.open(path, "w", "GTiff", side_px, side_px, 3, dtype="uint8", tiled=True, **place) as file:
        for y in range(0, side_px, BLOCK_PX):
            file.write(np.tile(block, side_px // BLOCK_PX), window=Window(0, y, side_px, BLOCK_PX))


def large_scene(ledger, folder):
    """The scene repeats one block, so the count of detections should be the block's, times the repeats."""
    detector, repeats = folder / "dense", (SIDE_PX // BLOCK_PX) ** 2
    site = desert_dataset(120)
    write_coco(folder / "site", site.scenes, site.classes)
    lookdown(
        "train", folder / "site", "--merge-classes", "--start", "scratch", "--steps", 200, "--out", detector
    )
    for side_px in (BLOCK_PX, SIDE_PX):
        _write_geotiff(folder / f"{side_px}.tif", side_px)
    idle = lookdown("detect", detector, next((OIRDS / "images").iterdir()))
    one, large = (lookdown("detect", detector, folder / f"{side_px}.tif") for side_px in (BLOCK_PX, SIDE_PX))
    (folder / f"{SIDE_PX}.tif").unlink()
    ledger.check("GB beyond a run on one small chip", large.peak_gb - idle.peak_gb, "<=", 1.5)
    ledger.note("peak GB, and seconds", (round(large.peak_gb, 2), round(large.seconds)))
    ledger.note("detections for each block, and in one alone", (len(large.result) / repeats, len(one.result)))
