"""Reading labels, beside parsing the JSON or reading the lines, on generated data in the real layouts.

"Labels alone" is a reader's whole work: listing the folder, pairing files with images, parsing and checking.
"load_data" also recognises the format, reads each image's header, clips the boxes and builds the scenes.
"lookdown inspect" also starts Python, checks each image's end, splits the data and prints its summary.
A baseline opens and reads its files too. lookdown pauses the garbage collector while it reads, so a baseline
gets the same help. All files are in the system's cache.
"""

import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import rasterio
from PIL import Image

from acceptance.harness import lookdown, medians_in_turn
from lookdown import load_data
from lookdown.scenes.opening import FORMATS, check_images, no_garbage_collection
from lookdown.scenes.readers import visdrone, xview_classes
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.splits import split

FRAME = 1360, 765
SCENE_PX = 3000


def _boxes(count, images, size):
    """Rows of image, x, y, width, height and a number from 0 to 9. About 2% cross the image's edge."""
    rng = np.random.default_rng(0)
    corners = rng.integers(0, np.array(size) - 20, (count, 2))
    sides = rng.integers(8, 60, (count, 2))
    return np.column_stack([np.arange(count) * images // count, corners, sides, rng.integers(0, 10, count)])


def _linked(original, paths):
    paths[0].parent.mkdir(exist_ok=True)
    for path in paths:
        os.link(original, path)
    original.unlink()
    return paths


def _frames(folder, count):
    Image.new("RGB", FRAME, "grey").save(folder / "frame.jpg")
    names = [f"{n // 30:07}_{n % 30 * 200:05}_d_{n:07}.jpg" for n in range(count)]
    return _linked(folder / "frame.jpg", [folder / "images" / name for name in names])


def write_xview(folder, count, images):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(2.7e-6, 0, -90.5, 0, -2.7e-6, 14.5)}
    shape = SCENE_PX, SCENE_PX, 3
    rasterio.open(folder / "scene.tif", "w", "GTiff", *shape, dtype="uint8", sparse_ok=True, **place).close()
    _linked(folder / "scene.tif", [folder / "train_images" / f"{n}.tif" for n in range(images)])
    feature = (
        '{"type": "Feature", "properties": {"bounds_imcoords": "%d,%d,%d,%d", "edited_by": "an_annotator", '
        '"cat_id": "1040010028371A00", "type_id": %d, "ingest_time": "2017/07/24 12:49:09.118+00", '
        '"index_right": 2356, "image_id": "%d.tif", '
        '"point_geom": "0101000020E6100000616E4E6406A256C03BE6ADA0D6212D40", "feature_id": %d, '
        '"grid_file": "Grid2.shp"}, "geometry": {"type": "Polygon", "coordinates": [[%s]]}}'
    )
    ring = ", ".join(["[-90.53169885094464, 14.56603647302396]"] * 5)
    ids = list(xview_classes.CLASSES)
    features = ",\n".join(
        feature % (x, y, x + width, y + height, ids[label], image, n, ring)
        for n, (image, x, y, width, height, label) in enumerate(_boxes(count, images, shape[:2]).tolist())
    )
    (folder / "xView_train.geojson").write_text(f'{{"type": "FeatureCollection", "features": [{features}]}}')
    return lambda: json.loads((folder / "xView_train.geojson").read_bytes())


def write_coco(folder, count, images):
    size = dict(zip(("width", "height"), FRAME, strict=True))
    document = {
        "images": [
            {"id": n, "file_name": path.name, **size} for n, path in enumerate(_frames(folder, images))
        ],
        "annotations": [
            {"id": n, "image_id": image, "category_id": label, "bbox": [x + 0.25, y + 0.5, width, height]}
            | {"area": width * height, "segmentation": [], "iscrowd": 0}
            for n, (image, x, y, width, height, label) in enumerate(_boxes(count, images, FRAME).tolist())
        ],
        "categories": [{"id": id, "name": name} for id, name in enumerate(visdrone.CLASSES)],
    }
    (folder / "annotations.json").write_text(json.dumps(document))
    return lambda: json.loads((folder / "annotations.json").read_bytes())


def _write_rows(below, line, folder, count, images):
    (folder / below).mkdir()
    boxes = _boxes(count, images, FRAME)
    by_image = np.split(boxes[:, 1:], np.searchsorted(boxes[:, 0], np.arange(1, images)))
    for frame, rows in zip(_frames(folder, images), by_image, strict=True):
        (folder / below / f"{frame.stem}.txt").write_text("".join(line(*row) for row in rows.tolist()))
    return lambda: [path.read_text().splitlines() for path in (folder / below).iterdir()]


def _visdrone_line(x, y, width, height, label):
    return f"{x},{y},{width},{height},1,{label + 1},0,{x % 3}\n"


def _yolo_line(x, y, width, height, label):
    across, down = FRAME
    centre = f"{(x + width / 2) / across:.6f} {(y + height / 2) / down:.6f}"
    return f"{label} {centre} {width / across:.6f} {height / down:.6f}\n"


def _dota_line(x, y, width, height, label):
    corners = [x + 4, y, x + width, y + 4, x + width - 4, y + height, x, y + height - 4]
    return f"{' '.join(map(str, corners))} {visdrone.CLASSES[label]} 0\n"


class Case(NamedTuple):
    write: Callable
    """Writes the data set, and returns the baseline's work."""
    boxes: int
    images: int
    target: float | None = None
    """How many times the baseline the labels alone may take."""


CASES = {
    "xview": Case(write_xview, boxes=600_000, images=846, target=2),
    "visdrone": Case(
        partial(_write_rows, "annotations", _visdrone_line), boxes=350_000, images=6500, target=5
    ),
    "coco": Case(write_coco, boxes=350_000, images=6500),
    "yolo": Case(partial(_write_rows, "labels", _yolo_line), boxes=350_000, images=6500),
    "dota": Case(partial(_write_rows, "labelTxt", _dota_line), boxes=130_000, images=1900),
}


def _time_case(ledger, folder, format, share):
    case = CASES[format]
    count = case.boxes // share
    images = case.images // share
    folder.mkdir()
    works = {
        "baseline": no_garbage_collection()(case.write(folder, count, images)),
        "labels alone": no_garbage_collection()(lambda: FORMATS[format].read(Folder(folder))),
        "load_data": lambda: load_data(folder),
    }
    inspected = lookdown("inspect", folder)
    assert [inspected.result[key] for key in ("format", "boxes", "images")] == [format, count, images]
    seconds = medians_in_turn(works, rounds=3, warm_up=0)
    name = f"{format}, {count:,} boxes"
    ledger.note(f"{name}, baseline", f"{seconds['baseline']:.3f} s")
    for span in ("labels alone", "load_data"):
        what = f"{name}, {span} ({seconds[span]:.3f} s) over baseline"
        ratio = seconds[span] / seconds["baseline"]
        if case.target and span == "labels alone":
            ledger.check(what, ratio, "<=", case.target)
        else:
            ledger.note(what, f"{ratio:.2f}")
    ledger.note(f"{name}, lookdown inspect, once", f"{inspected.seconds:.2f} s, {inspected.peak_gb:.2f} GB")
    data = load_data(folder)
    after = {"split": lambda: split(data), "check_images": lambda: check_images(data.scenes)}
    for span, taken in medians_in_turn(after, rounds=3, warm_up=0).items():
        ledger.note(f"{name}, {span}", f"{taken:.3f} s")
    shutil.rmtree(folder)
    return seconds["load_data"]


def measure(ledger, folder, formats=CASES):
    for format in formats:
        small, large = (_time_case(ledger, folder / f"{format}-{share}", format, share) for share in (10, 1))
        ledger.note(f"{format}, load_data of ten times the data, times as long", f"{large / small:.1f}")
