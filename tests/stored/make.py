"""Write `version-N.zip` with today's formats: `python -m tests.stored.make N`, when a format changes.

Archives of released versions are never made again. All imagery is the synthetic site's, and no trained
weights go in: the detectors hold seeded numbers, and the run's own models are left out.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import torch
from torch import nn

import lookdown
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.storage import save_detector
from lookdown.scenes.desert import desert_dataset
from tests.detectors.stand_ins import architecture, nudged, untrained
from tests.efforts import tiny
from tests.foreign_models import calibrate, standardise
from tests.miniatures import write_coco, write_image

PLACED = {"size": "1.5m", "placement": "vehicle", "opacity": 0.9}


@torch.no_grad()
def seeded_model(layout, seed, image):
    """Each large layer has only two values, so that it compresses. Outputs are scaled to find a few boxes."""
    model = untrained(layout, seed)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and layer is not model.head:
            layer.weight.copy_(layer.weight.sign() / 32)
    calibrate(model, lambda _: model(image))
    mean, spread = torch.tensor([(0, 0.2)] * 4 + [(-3, 1.5)] + [(2, 1)] * len(layout.classes)).T
    standardise([model.head], lambda _: model(image), mean, spread)
    return model


def write_detectors(image):
    """The card is that of a detector that was trained, so that it has every key."""
    card = lookdown.train("site", out="trained", start="scratch", steps=250, merge_classes=True)
    layout, guard_layout = architecture(), architecture(classes=["patch"])
    model, guard = seeded_model(layout, 0, image), Masking(seeded_model(guard_layout, 1, image), 0.4)
    assert 0 < (guard(image) != image).float().mean() < 0.5, "the guard must mask a part of the scene"
    save_detector(Path("kept/detector"), model, layout, threshold=0.2, training=card["training"])
    base = lookdown.load_detector("kept/detector")
    parts = {"tuned": nudged(base), "filter": guard, "patch_architecture": guard_layout}
    save_defended(Path("kept/defended"), base, **parts, threshold=0.2)


def write_everything():
    data = desert_dataset(96, side_px=96, gsd_m=0.25, seed=1)
    Path("site").mkdir()
    write_coco(Path("site"), data.scenes, data.classes)
    write_detectors(torch.from_numpy(data.scenes[0].read())[None])
    write_image(Path("kept/scene.png"), data.scenes[0])
    lookdown.attack(
        "trained", "site", out="kept/patch.png", method="robust", steps=5, merge_classes=True, **PLACED
    )
    effort = tiny(scene_steps=8, search_steps=8, test_images=10, ladder=(0.06, 0.3), ranges=("0.5x", "2x"))
    run = lookdown.audit(
        "trained", "site", out="kept/run", effort=effort, scene_size="24px", merge_classes=True
    )
    with chdir("kept"):
        recorded = {name: lookdown.detect(name, "scene.png") for name in ("detector", "defended")}
    patch = lookdown.Patch.load(Path("kept/patch.png"))
    recorded["patch"] = {"pixels": patch.pixels.tolist(), "placement": patch.placement.model_dump()}
    recorded["patch"]["recipe"] = patch.recipe
    Path("kept/recorded.json").write_text(json.dumps(recorded))
    run.report.unlink()
    # Models, and cached scores, which are keyed by lookdown's version and so never read by another.
    for step in {file.parent for file in run.folder.rglob("*.safetensors")}:
        shutil.rmtree(step)


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"version-{int(sys.argv[1])}.zip")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_everything()
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as kept:
            for file in sorted(filter(Path.is_file, Path("kept").rglob("*"))):
                kept.write(file, file.relative_to("kept"))
