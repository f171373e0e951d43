"""Small data sets in each format's real layout.

Every writer takes `(folder, scenes, classes)`, writes the pixels losslessly unless the format is JPEG,
and returns the folder. Files are named after the scenes, and a scene's `split` picks its folder or file.
Those in `ORIENTED_WRITERS` also keep the orientation of a scene's boxes, as `oriented_scene` makes them.
"""

import json
import math
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import yaml
from PIL import Image, ImageDraw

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


def oriented_scene(name, rectangles, labels=None, size=(96, 64), **fields):
    """A dark picture with a bright block in each rectangle of x, y, width, height and clockwise radians."""
    truth = Detections.of_oriented(rectangles, [0] * len(rectangles) if labels is None else labels)
    picture = Image.new("RGB", size, (40, 40, 40))
    for corners in truth.corners:
        ImageDraw.Draw(picture).polygon((corners - 0.5).ravel().tolist(), fill=(220, 200, 60))
    return Scene(name, name, fields.pop("source", name), ArrayRaster(np.array(picture)), truth, **fields)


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


class _Object(NamedTuple):
    box: list
    label: int
    ignored: int
    oriented: bool
    corners: list
    """x, y, x, y and so on, clockwise."""
    unturned: list
    """The box before it is turned about its centre."""
    rotation_deg: float


def _objects(scene, with_ignored=True):
    for ignored, boxes in enumerate([scene.truth, scene.ignored] if with_ignored else [scene.truth]):
        for row, (x, y, width, height, angle) in enumerate(boxes.rectangles.tolist()):
            yield _Object(
                box=boxes.boxes[row].tolist(),
                label=int(boxes.labels[row]),
                ignored=ignored,
                oriented=bool(boxes.is_oriented[row]),
                corners=boxes.corners[row].ravel().tolist(),
                unturned=[x - width / 2, y - height / 2, x + width / 2, y + height / 2],
                rotation_deg=math.degrees(angle) % 360,
            )


def _xywh(box):
    x0, y0, x1, y1 = box
    return [x0, y0, x1 - x0, y1 - y0]


def _ids(classes, known, spare):
    """The format's own id for each class: by name where it has them all, or else in the order of `spare`."""
    by_name = {name.lower(): id for id, name in known.items()}
    if all(name.lower() in by_name for name in classes):
        return [by_name[name.lower()] for name in classes]
    return spare[: len(classes)]


def _yolo_rows(scene, ids, corners=False):
    for found in _objects(scene, with_ignored=False):
        x, y, width, height = _xywh(found.box)
        pixels = found.corners if corners else [x + width / 2, y + height / 2, width, height]
        shares = np.reshape(pixels, (-1, 2)) / [scene.width, scene.height]
        yield " ".join([str(ids[found.label]), *(f"{share:.8f}" for share in shares.ravel())])


def _coco_shape(found):
    """An oriented box gets an outline, with a point in the middle of each side too."""
    box = _xywh(found.box)
    shape = {"bbox": box, "area": box[2] * box[3]}
    if found.oriented:
        corners = np.reshape(found.corners, (4, 2))
        outline = np.stack([corners, (corners + np.roll(corners, -1, axis=0)) / 2], axis=1)
        shape["segmentation"] = [outline.ravel().tolist()]
    return shape


def _cvat_coco_shape(found):
    attributes = {"occluded": False, "rotation": found.rotation_deg}
    return {"bbox": _xywh(found.unturned), "segmentation": [], "attributes": attributes}


def write_coco(folder, scenes, classes, shape=_coco_shape):
    """`images/`, and `train.json`, `val.json`, `test.json` or `annotations.json`."""
    categories = [{"id": id, "name": name} for id, name in enumerate(classes, start=1)]
    files = {}
    for id, scene in enumerate(scenes, start=1):
        file = files.setdefault(scene.split, {"images": [], "annotations": [], "categories": categories})
        name = f"images/{stem(scene)}.png"
        write_image(folder / name, scene)
        size = {"width": scene.width, "height": scene.height}
        file["images"].append({"id": id, "file_name": name, **size, "gsd": scene.gsd_m})
        for found in _objects(scene):
            ids = {"id": len(file["annotations"]) + 1, "image_id": id, "category_id": max(found.label, 0) + 1}
            file["annotations"].append(ids | shape(found) | {"iscrowd": found.ignored})
    for split, file in files.items():
        write_text(folder / f"{_SHORT[split] or 'annotations'}.json", [json.dumps(file, indent=1)])
    return folder


def write_cvat_coco(folder, scenes, classes):
    """COCO as CVAT exports it: each box unturned, with its rotation among its attributes."""
    return write_coco(folder, scenes, classes, shape=_cvat_coco_shape)


def write_yolo(folder, scenes, classes, corners=False):
    """`data.yaml`, `images/SPLIT` and `labels/SPLIT`."""
    config = {"path": ".", "names": dict(enumerate(classes))}
    for scene in scenes:
        part = _SHORT[scene.split]
        config[part or "train"] = f"images/{part}"
        write_image(folder / "images" / part / f"{stem(scene)}.png", scene)
        if len(scene.truth):
            rows = _yolo_rows(scene, range(len(classes)), corners)
            write_text(folder / "labels" / part / f"{stem(scene)}.txt", rows)
    write_text(folder / "data.yaml", [yaml.safe_dump(config)])
    return folder


def write_yolo_obb(folder, scenes, classes):
    """As `write_yolo`, with four corners in each row."""
    return write_yolo(folder, scenes, classes, corners=True)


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
        for found in _objects(scene):
            sides = zip(("xmin", "ymin", "xmax", "ymax"), found.unturned, strict=True)
            lines.append(f"<object><name>{escape(classes[found.label])}</name>")
            lines.append(f"<difficult>{found.ignored}</difficult>")
            if found.oriented:  # As CVAT writes it.
                rotation = f"<name>rotation</name><value>{found.rotation_deg}</value>"
                lines.append(f"<attributes><attribute>{rotation}</attribute></attributes>")
            lines.append(f"<bndbox>{''.join(f'<{tag}>{x:g}</{tag}>' for tag, x in sides)}</bndbox></object>")
        write_text(folder / "Annotations" / f"{stem(scene)}.xml", [*lines, "</annotation>"])
    for split in {scene.split for scene in scenes} - {None}:
        listed = [stem(scene) for scene in scenes if scene.split == split]
        write_text(folder / "ImageSets" / "Main" / f"{_SHORT[split]}.txt", listed)
    return folder


def write_cvat(folder, scenes, classes):
    """A project exported as "CVAT for images": `annotations.xml` and `images/SUBSET`."""
    lines = ["<annotations>", "<version>1.1</version>"]
    for id, scene in enumerate(scenes):
        subset = (scene.split or "default").title()
        name = f"{stem(scene)}.png"
        write_image(folder / "images" / subset / name, scene)
        size = f'width="{scene.width}" height="{scene.height}"'
        lines.append(f'<image id="{id}" name={quoteattr(name)} subset="{subset}" {size}>')
        for found in _objects(scene, with_ignored=False):
            sides = zip(("xtl", "ytl", "xbr", "ybr"), found.unturned, strict=True)
            fields = " ".join(f'{side}="{value:g}"' for side, value in sides)
            rotation = f' rotation="{found.rotation_deg:g}"' if found.rotation_deg else ""
            lines.append(f"<box label={quoteattr(classes[found.label])} {fields}{rotation}></box>")
        lines.append("</image>")
    write_text(folder / "annotations.xml", [*lines, "</annotations>"])
    return folder


def write_label_studio(folder, scenes, classes):
    """Label Studio's JSON export, with the images as they were before they were uploaded."""
    tasks = []
    for id, scene in enumerate(scenes, start=1):
        write_image(folder / "images" / _SHORT[scene.split] / f"{stem(scene)}.png", scene)
        results = []
        for number, found in enumerate(_objects(scene, with_ignored=False)):
            pixels = [*found.corners[:2], *_xywh(found.unturned)[2:]]
            percents = 100 * np.array(pixels) / [scene.width, scene.height, scene.width, scene.height]
            value = dict(zip(("x", "y", "width", "height"), percents.tolist(), strict=True))
            value |= {"rotation": found.rotation_deg, "rectanglelabels": [classes[found.label]]}
            size = {"original_width": scene.width, "original_height": scene.height}
            results.append({**size, "value": value, "id": f"r{number}", "type": "rectanglelabels"})
        annotation = {"completed_by": 1, "result": results, "was_cancelled": False}
        image = f"/data/upload/1/{id:08x}-{stem(scene)}.png"
        tasks.append({"id": id, "annotations": [annotation], "data": {"image": image}})
    write_text(folder / "project-1.json", [json.dumps(tasks, indent=1)])
    return folder


def write_xview(folder, scenes, classes):
    """Classes that xView lacks become Small Car, Bus, Pickup Truck and so on. Boxes are rounded."""
    ids = _ids(classes, xview_classes.CLASSES, [18, 19, 20, 21, 23, 24])
    features = []
    for scene in scenes:
        name = f"{stem(scene)}.tif"
        write_image(folder / f"{_SHORT[scene.split] or 'train'}_images" / name, scene)
        for found in _objects(scene, with_ignored=False):
            bounds = ",".join(str(round(x)) for x in found.box)
            properties = {"bounds_imcoords": bounds, "type_id": ids[found.label], "image_id": name}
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
        rows = []
        for found in _objects(scene):
            category = 0 if found.label == ANY_CLASS else ids[found.label]
            rows.append(",".join(f"{x:g}" for x in [*_xywh(found.box), 1 - found.ignored, category, 0, 0]))
        write_text(part / "annotations" / f"{stem(scene)}.txt", rows)
    return folder


def write_dota(folder, scenes, classes):
    for scene in scenes:
        part = folder / _SHORT[scene.split]
        write_image(part / "images" / f"{stem(scene)}.png", scene)
        rows = [
            f"{' '.join(f'{x:g}' for x in found.corners)} {classes[found.label]} {found.ignored}"
            for found in _objects(scene)
        ]
        header = ["imagesource:GoogleEarth", f"gsd:{scene.gsd_m or 'null'}"]
        write_text(part / "labelTxt" / f"{stem(scene)}.txt", header + rows, newline="\r\n")
    return folder


WRITERS = {
    "coco": write_coco,
    "yolo": write_yolo,
    "voc": write_voc,
    "cvat": write_cvat,
    "label-studio": write_label_studio,
    "xview": write_xview,
    "cowc": write_cowc,
    "cowc-m": write_cowc_m,
    "visdrone": write_visdrone,
    "dota": write_dota,
}
ORIENTED_WRITERS = {
    "dota": write_dota,
    "yolo-obb": write_yolo_obb,
    "coco": write_coco,
    "cvat-coco": write_cvat_coco,
    "cvat-voc": write_voc,
    "cvat": write_cvat,
    "label-studio": write_label_studio,
}
