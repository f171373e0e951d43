"""`dense` on targets that are much larger and much smaller than those of OIRDS."""

from acceptance.harness import DATA, MERGED, OIRDS, lookdown, with_interval
from lookdown import load_data
from lookdown.scenes.resampling import coarsened
from tests.miniatures import write_coco

COARSE_M = 0.3


def large_targets(ledger, folder):
    """The training scenes of aerial-cars are a drone's, with cars about 90 px across."""
    usual = lookdown("train", *MERGED, "--out", folder / "oirds")
    large = lookdown("train", DATA / "aerial-cars", "--merge-classes", "--out", folder / "drone")
    layout = large.result["architecture"]
    ledger.note("the cars' diagonal, px, and the scale", (layout["vehicle_px"], round(layout["scale"], 3)))
    ledger.note("training on OIRDS and on these, s", (round(usual.seconds), round(large.seconds)))
    ledger.check("times as long as on OIRDS", large.seconds / usual.seconds, "<=", 1.5)


def small_targets(ledger, folder):
    """OIRDS at half its resolution, where a vehicle is about 16 px long."""
    data = load_data(OIRDS, merge_classes=True)
    scenes = [coarsened(scene, COARSE_M) for scene in data.scenes]
    coarse = write_coco(folder / "oirds-coarse", scenes, data.classes)
    layout = lookdown("train", coarse, "--out", folder / "dense").result["architecture"]
    ledger.note("the vehicles' diagonal, px, and the scale", (layout["vehicle_px"], layout["scale"]))
    scores = lookdown("evaluate", folder / "dense", coarse).result
    ledger.check(f"test mAP50 at {COARSE_M} m", scores["map50"], ">=", 0.7)
    ledger.note("mAP", with_interval(scores, "map"))
