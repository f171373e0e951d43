"""Small data sets in each format's real layout.

Every writer takes `(folder, scenes, classes)`, writes the pixels losslessly unless the format is JPEG,
and returns the folder. Files are named after the scenes, and a scene's `split` picks its folder or file.
"""

import json
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import yaml
from PIL import Image

from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.readers import cowc_m, visdrone, xview_classes
from lookdown.scenes.scene import ANY_CLASS, Scene

_SHORT = {"train": "train", "validation": "val", "test": "test", None: ""}


def scene(name, boxes=(), labels=None, size=(96, 64), **fields):
    """A dark picture with a bright block in each box."""
    truth = Detections.of(boxes, [0] * len(boxes) if labels is None else labels)
    pixels = np.full((size[1], size[0], 3), 40, np.uint8)
    for x0, y0, x1, y1 in truth.boxes.clip(min=0).astype(int):
        pixels[y0:y1, x0:x1] = 220, 200, 60
    return Scene(name, name, fields.pop("source", name), ArrayRaster(pixels), truth, **fields)


def stem(scene):
    name = Path(scene.name)
    return name.stem if name.suffix.lower() in (".png", ".jpg", ".tif") else name.name


def write_image(path, scene):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = (scene.read() * 255).round().astype(np.uint8).transpose(1, 2, 0)
    Image.fromarray(pixels).save(path, **({"quality": 95} if path.suffix == ".jpg" else {}))


def write_text(path, lines, newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline=newline)


def _objects(scene, ignored=True):
    """Each box, its label, and 1 if it is ignored."""
    for flag, boxes in enumerate([scene.truth, scene.ignored] if ignored else [scene.truth]):
        for box, label in zip(boxes.boxes.tolist(), boxes.labels.tolist(), strict=True):
            yield box, label, flag


def _ids(classes, known, spare):
    """The format's own id for each class: by name where it has them all, or else in the order of `spare`."""
    by_name = {name.lower(): id for id, name in known.items()}
    if all(name.lower() in by_name for name in classes):
        return [by_name[name.lower()] for name in classes]
    return spare[: len(classes)]


def _yolo_rows(scene, ids):
    for (x0, y0, x1, y1), label, _ in _objects(scene, ignored=False):
        shares = np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]) / (
            [scene.width, scene.height] * 2
        )
        yield " ".join([str(ids[label]), *(f"{share:.8f}" for share in shares)])


def write_coco(folder, scenes, classes):
    """`images/`, and `train.json`, `val.json`, `test.json` or `annotations.json`."""
    categories = [{"id": id, "name": name} for id, name in enumerate(classes, start=1)]
    files = {}
    for id, scene in enumerate(scenes, start=1):
        file = files.setdefault(scene.split, {"images": [], "annotations": [], "categories": categories})
        name = f"images/{stem(scene)}.png"
        write_image(folder / name, scene)
        size = {"width": scene.width, "height": scene.height}
        file["images"].append({"id": id, "file_name": name, **size, "gsd": scene.gsd_m})
        for (x0, y0, x1, y1), label, crowd in _objects(scene):
            ids = {"id": len(file["annotations"]) + 1, "image_id": id, "category_id": max(label, 0) + 1}
            box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": crowd}
            file["annotations"].append(ids | box)
    for split, file in files.items():
        write_text(folder / f"{_SHORT[split] or 'annotations'}.json", [json.dumps(file, indent=1)])
    return folder


def write_yolo(folder, scenes, classes):
    """`data.yaml`, `images/SPLIT` and `labels/SPLIT`."""
    config = {"path": ".", "names": dict(enumerate(classes))}
    for scene in scenes:
        part = _SHORT[scene.split]
        config[part or "train"] = f"images/{part}"
        write_image(folder / "images" / part / f"{stem(scene)}.png", scene)
        if len(scene.truth):
            write_text(
                folder / "labels" / part / f"{stem(scene)}.txt", _yolo_rows(scene, range(len(classes)))
            )
    write_text(folder / "data.yaml", [yaml.safe_dump(config)])
    return folder


def write_yolo_flat(folder, scenes, classes):
    for scene in scenes:
        write_image(folder / f"{stem(scene)}.png", scene)
        write_text(folder / f"{stem(scene)}.txt", _yolo_rows(scene, range(len(classes))))
    write_text(folder / "classes.txt", classes)
    return folder


def write_voc(folder, scenes, classes):
    for scene in scenes:
        write_image(folder / "JPEGImages" / f"{stem(scene)}.png", scene)
        lines = ["<annotation>", "<filename>stale.jpg</filename>"]
        lines.append(f"<size><width>{scene.width}</width><height>{scene.height}</height></size>")
        for box, label, difficult in _objects(scene):
            sides = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
            lines.append(f"<object><name>{escape(classes[label])}</name><difficult>{difficult}</difficult>")
            lines.append(f"<bndbox>{''.join(f'<{tag}>{x:g}</{tag}>' for tag, x in sides)}</bndbox></object>")
        write_text(folder / "Annotations" / f"{stem(scene)}.xml", [*lines, "</annotation>"])
    for split in {scene.split for scene in scenes} - {None}:
        listed = [stem(scene) for scene in scenes if scene.split == split]
        write_text(folder / "ImageSets" / "Main" / f"{_SHORT[split]}.txt", listed)
    return folder


def write_xview(folder, scenes, classes):
    """Classes that xView lacks become Small Car, Bus, Pickup Truck and so on. Boxes are rounded."""
    ids = _ids(classes, xview_classes.CLASSES, [18, 19, 20, 21, 23, 24])
    features = []
    for scene in scenes:
        name = f"{stem(scene)}.tif"
        write_image(folder / f"{_SHORT[scene.split] or 'train'}_images" / name, scene)
        for box, label, _ in _objects(scene, ignored=False):
            bounds = ",".join(str(round(x)) for x in box)
            properties = {"bounds_imcoords": bounds, "type_id": ids[label], "image_id": name}
            geometry = {"type": "Polygon", "coordinates": [[[-90.5, 14.5]] * 5]}
            features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}
    document = {"crs": crs, "type": "FeatureCollection", "features": features}
    write_text(folder / "xView.geojson", [json.dumps(document)])
    return folder


def write_cowc(folder, scenes, classes):
    """Only the centres survive: each reads back as a 20 px car."""
    for scene in scenes:
        city = folder / _SHORT[scene.split] / "Utah_AGRC"
        write_image(city / f"{stem(scene)}.png", scene)
        mask = np.zeros((scene.height, scene.width, 4), np.uint8)
        mask[0, 0, 3] = 7
        Image.fromarray(mask).save(city / f"{stem(scene)}_Annotated_Negatives.png")
        xs, ys = scene.truth.centres.astype(int).T
        mask[ys, xs] = 255, 0, 0, 255
        Image.fromarray(mask).save(city / f"{stem(scene)}_Annotated_Cars.png")
    return folder


def write_cowc_m(folder, scenes, classes):
    """Each scene is a tile of its source. Classes that COWC-M lacks become sedan, pickup, other, unknown."""
    ids = _ids(classes, cowc_m.CLASSES, [3, 2, 1, 4])
    for number, scene in enumerate(scenes):
        tile = folder / _SHORT[scene.split] / "Utah_AGRC" / f"{scene.source}.{128 * number}.0"
        write_image(Path(f"{tile}.jpg"), scene)
        if len(scene.truth):
            write_text(Path(f"{tile}.txt"), _yolo_rows(scene, ids))
            write_image(Path(f"{tile}.check.jpg"), scene)
    return folder


def write_visdrone(folder, scenes, classes):
    """Classes that VisDrone lacks become car, van, truck and bus."""
    ids = _ids(classes, dict(enumerate(visdrone.CLASSES, start=1)), [4, 5, 6, 9])
    for scene in scenes:
        part = folder / (f"VisDrone2019-DET-{_SHORT[scene.split]}" if scene.split else "")
        write_image(part / "images" / f"{stem(scene)}.jpg", scene)
        rows = [
            f"{x0:g},{y0:g},{x1 - x0:g},{y1 - y0:g},{1 - flag},{0 if label == ANY_CLASS else ids[label]},0,0"
            for (x0, y0, x1, y1), label, flag in _objects(scene)
        ]
        write_text(part / "annotations" / f"{stem(scene)}.txt", rows)
    return folder


def write_dota(folder, scenes, classes):
    for scene in scenes:
        part = folder / _SHORT[scene.split]
        write_image(part / "images" / f"{stem(scene)}.png", scene)
        rows = [
            f"{x0:g} {y0:g} {x1:g} {y0:g} {x1:g} {y1:g} {x0:g} {y1:g} {classes[label]} {difficult}"
            for (x0, y0, x1, y1), label, difficult in _objects(scene)
        ]
        header = ["imagesource:GoogleEarth", f"gsd:{scene.gsd_m or 'null'}"]
        write_text(part / "labelTxt" / f"{stem(scene)}.txt", header + rows, newline="\r\n")
    return folder


WRITERS = {
    "coco": write_coco,
    "yolo": write_yolo,
    "voc": write_voc,
    "xview": write_xview,
    "cowc": write_cowc,
    "cowc-m": write_cowc_m,
    "visdrone": write_visdrone,
    "dota": write_dota,
}
