import json
import shutil

import pytest
from PIL import Image

import lookdown

MARKUP = "<img src=x.png>$a^$&amp;"
STUDY = """
title = "Study MARKUP"
sections = ["verdict", "ladder", "waterfall", "envelope", "findings", "outcomes", "patch-finding",
            "gallery", "patches", "size-and-opacity", "stealth", "defence", "examples", "losses",
            "relative-losses", "table", "transfer", "resizing", "other-data", "training", "altitude",
            "threshold"]
data."Data MARKUP" = { path = "SITE", merge_classes = true, gsd_m = 0.25 }
data.other.synthetic = { count = 12, side_px = 64, gsd_m = 0.25 }

[detectors."=Detector MARKUP"]
data = "Data MARKUP"
load = "DENSE"
max_images = { train = 4, validation = 2, test = 6 }

[detectors.smoothed]
harden = { of = "=Detector MARKUP", kind = "smoothing" }

[patch_detectors."_Finder MARKUP"]
detector = "=Detector MARKUP"
library = ["@Patch MARKUP"]
train = { steps = 1, batch = 2 }

[patches.all]
detector = "=Detector MARKUP"
steps = 2
batch = 2
members."@Patch MARKUP" = { method = "camolo", starts = ["noise", "noise"] }
members.stealthy = { method = "camolo", stealth_weight = 1, patch_detectors = ["_Finder MARKUP"] }
members.corner = { method = "lee-kolter", size = "24px" }
members.roof = { method = "robust", size = "1.5m" }

[evaluations]
main = { controls = ["random"], patch_detectors = ["_Finder MARKUP"] }
after = { patches = ["@Patch MARKUP"], detectors = ["smoothed"], controls = [] }
resizing = { patches = ["corner"], controls = [], patch_scales = [0.5], data = ["Data MARKUP", "other"] }
waterfall = { patches = ["corner"], waterfall = true, prints = [{ size = "4ft" }], controls = ["random"] }

[evaluations."+Sweep MARKUP"]
patches = ["roof"]
placements = ["vehicle", "wall"]
ranges = ["0.2x", "0.3x", "0.4x", "0.5x", "0.6x", "0.7x", "0.8x", "0.9x", "1x", "1.1x", "1.2x"]
controls = ["random"]
examples = false
"""


@pytest.fixture(scope="session")
def study(dense, site, tmp_path_factory):
    """A run with every section, and with markup in every name."""
    folder = tmp_path_factory.mktemp("report")
    text = STUDY.replace("SITE", str(site)).replace("DENSE", str(dense)).replace("MARKUP", MARKUP)
    (folder / "study.toml").write_text(text)
    return lookdown.run(folder / "study.toml", out=folder / "run")


@pytest.fixture(scope="session")
def field(dense, site, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("photos"), f"=Photo {MARKUP}.jpg"
    Image.open(min((site / "images").iterdir())).save(folder / name)
    (folder / "boxes.csv").write_text(
        f"file,frame,object,x,y,width,height\n{name},0,patch,44,44,8,8\n{name},0,vehicle,36,40,24,16\n"
    )
    return lookdown.field(
        dense, folder / name, boxes=folder / "boxes.csv", altitude="400ft", out=folder / "run"
    )


@pytest.fixture
def redrawn(tmp_path):
    """The report of a copy of a run, after `change(results, folder)`."""

    def redraw(run, change):
        folder = shutil.copytree(run.folder, tmp_path / "copy", dirs_exist_ok=True)
        results = json.loads((folder / "results.json").read_text())
        change(results, folder)
        (folder / "results.json").write_text(json.dumps(results))
        return lookdown.report(folder)

    return redraw
