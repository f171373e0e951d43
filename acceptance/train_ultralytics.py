"""Write OIRDS as a YOLO data set, and have Ultralytics itself train YOLOv8n on it from scratch.

    python -m acceptance.train_ultralytics OIRDS OUT

Leaves OUT/oirds-yolo and OUT/yolov8n/weights/best.pt.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from lookdown.scenes.opening import open_data
from lookdown.scenes.splits import split
from tests.miniatures import write_yolo


def main(oirds: Path, out: Path) -> None:
    data = open_data(oirds, merge_classes=True)
    parts = split(data)
    scenes = [
        replace(s, split=name) for name in ("train", "validation", "test") for s in getattr(parts, name)
    ]
    config = write_yolo(out / "oirds-yolo", scenes, data.classes) / "data.yaml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"path": str(config.parent)}))

    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
    from ultralytics import YOLO

    YOLO("yolov8n.yaml").train(
        data=config,
        project=out,
        name="yolov8n",
        exist_ok=True,
        device="cpu",
        imgsz=256,
        epochs=25,
        batch=16,
        nbs=16,
        optimizer="AdamW",
        lr0=0.002,
        warmup_bias_lr=0.0,
        close_mosaic=5,
        scale=0.25,
        flipud=0.5,
        cache="ram",
        amp=False,
        plots=False,
    )


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
