"""An oriented detector in lookdown, beside the same checkpoint in Ultralytics itself."""

from unittest import mock

import numpy as np
import torch
import yaml
from PIL import Image

import lookdown
from acceptance.harness import DATA, OIRDS
from lookdown.detectors.adapters.ultralytics import import_ultralytics
from lookdown.detectors.protocols import SCORE_FLOOR
from lookdown.metrics.coco import CocoScores
from lookdown.scenes.splits import split

CHECKPOINT = DATA.parent / "models" / "yolo11n-obb.pt"


def beside_ultralytics(ledger, folder):
    scenes = split(lookdown.load_data(OIRDS, merge_classes=True)).test
    config, files = _write_yolo_obb(folder / "oirds-obb", scenes)
    ours, theirs = lookdown.load_detector(CHECKPOINT, device="cpu"), import_ultralytics().YOLO(CHECKPOINT)
    worst, boxes, miscounted = np.zeros(3), 0, 0
    for scene, file in zip(scenes, files, strict=True):
        (found,) = ours([scene.read()])
        expected = theirs.predict(file, conf=SCORE_FLOOR, device="cpu")[0].obb.numpy()
        miscounted += len(found) != len(expected)
        if len(found) == len(expected) > 0:
            apart = np.abs(found.oriented - expected.xywhr)
            errors = (
                apart[:, :4].max(),
                np.degrees(apart[:, 4].max()),
                np.abs(found.scores - expected.conf).max(),
            )
            worst = np.maximum(worst, errors)
            boxes += len(found)
    ledger.note("Test images, and boxes compared", [len(scenes), boxes])
    ledger.check("Images with another number of boxes", miscounted, "<=", 0)
    for name, error, limit in zip(("px", "degrees", "score"), worst, (1, 1, 0.01), strict=True):
        ledger.check(f"Largest difference from Ultralytics, {name}", float(error), "<=", limit)

    threads = torch.get_num_threads()
    with mock.patch("ultralytics.data.utils.check_font"):  # It would download one, for plots.
        validated = theirs.val(data=config, device="cpu", workers=0, plots=False, project=folder).box
    torch.set_num_threads(threads)
    found = [ours([scene.read()])[0] for scene in scenes]
    # Ultralytics matches boxes by ProbIoU, which is more lenient than the true overlap that lookdown reports.
    exact, lenient = (CocoScores(scenes, found, 1, probiou=probiou).summary() for probiou in (False, True))
    ledger.note("mAP50 and mAP by true overlap", f"{exact['map50']:.3f}, {exact['map']:.3f}")
    ledger.note("By ProbIoU", f"{lenient['map50']:.3f}, {lenient['map']:.3f}")
    ledger.note("By Ultralytics' val", f"{validated.map50:.3f}, {validated.map:.3f}")
    ledger.check("Difference in mAP50, both by ProbIoU", abs(lenient["map50"] - validated.map50), "<=", 0.02)


def _write_yolo_obb(folder, scenes):
    """The scenes as a validation set, labelled with the minimum rectangles of their outlines."""
    files = [folder / "images" / f"{number}.png" for number in range(len(scenes))]
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    for scene, file in zip(scenes, files, strict=True):
        Image.fromarray((scene.read() * 255).round().astype(np.uint8).transpose(1, 2, 0)).save(file)
        corners = (scene.truth.corners / (scene.width, scene.height)).reshape(-1, 8)
        rows = "".join(f"0 {' '.join(map(str, row))}\n" for row in corners)
        (folder / "labels" / f"{file.stem}.txt").write_text(rows)
    config = folder / "data.yaml"
    config.write_text(
        yaml.safe_dump({"path": str(folder), "train": "images", "val": "images", "names": ["vehicle"]})
    )
    return config, files
