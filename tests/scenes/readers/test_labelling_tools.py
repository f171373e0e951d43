"""The ordinary exports of CVAT and Label Studio, in the layouts that their own docs and code give."""

import json

import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.opening import open_data
from tests.miniatures import scene, write_image, write_text

BOX = [36, 24, 60, 40]
ROW = "0 0.5 0.5 0.25 0.25"
VOC = (
    "<annotation><object><name>car</name><bndbox><xmin>36</xmin><ymin>24</ymin><xmax>60</xmax>"
    "<ymax>40</ymax></bndbox></object></annotation>"
)
SIZE = {"original_width": 96, "original_height": 64}
RECTANGLE = {"x": 37.5, "y": 37.5, "width": 25, "height": 25, "rotation": 0}
CAR = RECTANGLE | {"rectanglelabels": ["car"]}
NOTES = json.dumps({"categories": [{"id": 0, "name": "car"}], "info": {"year": 2020}})


def coco(file_name, **fields):
    annotation = {"image_id": 0, "category_id": 0, "bbox": [36, 24, 24, 16], "segmentation": []} | fields
    image = {"id": 0, "file_name": file_name, "width": None, "height": None}
    return json.dumps(
        {"images": [image], "categories": [{"id": 0, "name": "car"}], "annotations": [annotation]}
    )


def task(image, *annotations):
    return {"annotations": [{"completed_by": 1} | each for each in annotations], "data": {"photo": image}}


def lay_out(folder, files):
    for name, text in files.items():
        if text is None:
            write_image(folder / name, scene("a"))
        else:
            write_text(folder / name, [text])
    return folder


EXPORTS = {
    "CVAT, YOLO 1.1": {
        "obj.data": "classes = 1\ntrain = data/train.txt\nnames = data/obj.names",
        "obj.names": "car",
        "train.txt": "data/obj_train_data/lot.png",
        "obj_train_data/lot.png": None,
        "obj_train_data/lot.txt": ROW,
    },
    "CVAT, Ultralytics": {
        "data.yaml": "Train: Train.txt\nnames:\n  0: car\npath: .",
        "Train.txt": "data/images/Train/lot.png",
        "images/Train/lot.png": None,
        "labels/Train/lot.txt": ROW,
    },
    "CVAT, VOC": {
        "labelmap.txt": "# label:color_rgb:parts:actions\ncar:250,50,83::",
        "ImageSets/Main/default.txt": "lot",
        "ImageSets/Action/default.txt": "lot",
        "JPEGImages/lot.png": None,
        "SegmentationClass/lot.png": None,
        "Annotations/lot.xml": VOC,
    },
    "CVAT, COCO with a mask": {
        "annotations/instances_default.json": coco(
            "lot.png", iscrowd=1, segmentation={"counts": [1]}, attributes={"occluded": False}
        ),
        "images/default/lot.png": None,
    },
    "Label Studio, YOLO": {
        "notes.json": NOTES,
        "classes.txt": "car",
        "images/3f2a9c1d-lot.png": None,
        "labels/3f2a9c1d-lot.txt": ROW,
    },
    "Label Studio, YOLO with the original images": {
        "notes.json": NOTES,
        "classes.txt": "car",
        "images/lot.png": None,
        "labels/3f2a9c1d-lot.txt": ROW,
    },
    "Label Studio, COCO": {
        "result.json": coco("images\\1/3f2a9c1d-lot.png"),
        "images/3f2a9c1d-lot.png": None,
    },
    "Label Studio, COCO with the original images": {
        "result.json": coco("../../label-studio/media/upload/1/3f2a9c1d-car%20park.png"),
        "photos/car park.png": None,
    },
    "Label Studio, JSON-MIN": {
        "project-1.json": json.dumps(
            [{"image": "/data/local-files/?d=survey%5Clot.png", "label": [CAR | SIZE]}]
        ),
        "lot.png": None,
    },
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_ordinary_export(tmp_path, export):
    data = open_data(lay_out(tmp_path, EXPORTS[export]))
    assert (data.classes, [s.truth.boxes.tolist() for s in data.scenes], data.skipped) == (
        ["car"],
        [[BOX]],
        [],
    )


def test_every_shape_of_cvat(tmp_path):
    xml = """<annotations><version>1.1</version><image id="0" name="north/lot.png" width="96" height="64">
        <polygon label="a" points="36,32;48,24;60,32;48,40"/>
        <ellipse label="b" cx="48" cy="32" rx="8" ry="12" rotation="90"/>
        <mask label="c" left="36" top="24" width="24" height="16" rle="0, 384"/>
        <points label="d" points="1,1"/><tag label="sunny"/>
    </image></annotations>"""
    data = open_data(lay_out(tmp_path, {"annotations.xml": xml, "images/north/lot.png": None}))
    assert (data.classes, data.scenes[0].truth.boxes.tolist()) == (["a", "b", "c"], [BOX] * 3)
    assert [note.reason for note in data.skipped] == ["shape is not a box or an outline"]


def test_tracks_of_cvat(tmp_path):
    box = 'xtl="36" ytl="24" xbr="60" ybr="40"'
    xml = f"""<annotations><version>1.1</version><track id="0" label="car">
        <box frame="1" outside="0" {box}/><box frame="2" outside="1" {box}/>
    </track></annotations>"""
    lay_out(tmp_path, {"annotations.xml": xml} | {f"images/frame_00000{n}.PNG": None for n in range(3)})
    scenes = open_data(tmp_path).scenes
    assert [s.truth.boxes.tolist() for s in scenes] == [[], [BOX], []]
    assert len({s.source for s in scenes}) == 1
    (tmp_path / "images/frame_000001.PNG").unlink()
    with pytest.raises(LookdownError, match="frame 1, which is missing"):
        open_data(tmp_path)


def test_label_studio_counts_the_latest_annotation_and_no_unannotated_task(tmp_path):
    shape_then_label = [{"id": "x", "value": value} | SIZE for value in (RECTANGLE, {"labels": ["car"]})]
    tasks = [
        task(
            "a.png", {"updated_at": "2024", "result": shape_then_label}, {"updated_at": "2023", "result": []}
        ),
        task("b.png", {"result": []}),
        task("c.png", {"result": [], "was_cancelled": True}),
    ]
    data = open_data(
        lay_out(tmp_path, {"x.json": json.dumps(tasks), "a.png": None, "b.png": None, "c.png": None})
    )
    assert [(s.name, s.truth.boxes.tolist()) for s in data.scenes] == [("a.png", [BOX]), ("b.png", [])]
    assert [note.reason for note in data.skipped] == ["task has not been annotated"]
