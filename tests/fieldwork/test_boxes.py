"""The CSV file of boxes."""

from pathlib import Path

import pytest

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.boxes import read_boxes
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.results.field import Role

FILES = [
    FootageFile(Path("/flight/one/A.MP4"), "one/A.MP4", Role.PATCH),
    FootageFile(Path("/flight/two/A.MP4"), "two/A.MP4", Role.CONTROL),
    FootageFile(Path("/flight/two/b.jpg"), "b.jpg", Role.CONTROL),
    FootageFile(Path("/flight/bare.mp4"), "bare.mp4", Role.BARE),
]
HEADER = "file,frame,object,x,y,width,height\n"


@pytest.fixture
def read(tmp_path):
    def boxes_in(text):
        (tmp_path / "boxes.csv").write_bytes(text.encode())
        return [box for boxes in read_boxes(tmp_path / "boxes.csv", FILES).values() for box in boxes]

    return boxes_in


@pytest.mark.parametrize(
    "text",
    [
        "file,time,object,x,y,width,height\none/A.MP4,61.500,vehicle,10.5,20,30,40\n",
        "file,seconds,label,x,y,width,height\none/A.MP4,61.5,vehicle,10.500,20,30,40\n",
        '"Video","Time (s)","Class","Left","Top","Width (px)","Height (px)"\n'
        '"one/A.MP4","61.5","target","10.5","20","30","40"\n',
        "\ufeffBoxes\r\n\r\nFile; Time; Object; X; Y; W; H; Pilot\r\n"
        "one\\a.mp4;1:01,5;Vehicle;10,500;20;30;40\r\n;;;;;;\r\n",
    ],
)
def test_boxes_as_people_save_them(read, text):
    (box,) = read(text)
    assert (box.subject, box.xyxy, box.frame, box.time_s) == ("target", (10.5, 20, 40.5, 60), 0, 61.5)


def test_three_decimals_are_read_where_they_cannot_be_thousands(read):
    (box,) = read(HEADER + "b.jpg,0,control,951.125,1.500,17.250,17\n")
    assert box.xyxy == (951.125, 1.5, 968.375, 18.5)


@pytest.mark.parametrize("x", ["1,040.5", "1.040,5", "1 040,5", "1\N{NO-BREAK SPACE}040.5"])
def test_thousands_are_read_where_they_cannot_be_decimals(read, x):
    (box,) = read(f"file;x;y;width;height\nb.jpg;{x};2;30;40\n")
    assert box.xyxy[0] == 1040.5


def test_a_box_in_bare_footage_is_the_targets(read):
    (box,) = read("file,x,y,width,height,notes\nbare.mp4,1,2,30,40,windy\n")
    assert box.subject == "target"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A.MP4,0,patch,1,2,30,40", "several files"),
        ("c.jpg,0,patch,1,2,30,40", "Did you mean b.jpg"),
        ("b.jpg,0,vehical,1,2,30,40", "Did you mean vehicle"),
        ("b.jpg,0,patch,.1,.2,.3,.4", "in pixels"),
        ("b.jpg,0,patch,1,5,2,30,40", "more values"),
        ('b.jpg,0,patch,"1,200",2,30,40', "'1,200', which reads two ways"),
        ("b.jpg,0,patch,1.040,2,30,40", "'1.040', which reads two ways"),
        ("b.jpg,1.200,patch,1,2,30,40", "frame is '1.200', which reads two ways"),
        ("b.jpg,2.5,patch,1,2,30,40", "a whole number"),
        ("b.jpg,0,patch,1,2,30,40\nb.jpg,0,,5,5,9,9", "its own frame"),
        ("b.jpg,0,patch,1,2,30", "height is ''"),
        ("bare.mp4,0,patch,1,2,30,40", "has no print"),
    ],
)
def test_a_bad_box_is_named_by_its_line(read, row, message):
    with pytest.raises(LookdownError, match=f"boxes.csv, line 2.*{message}"):
        read(f"{HEADER}{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,frames,object,x,y,width,height\nb.jpg,9,patch,1,2,30,40", "column frames.*Did you mean frame"),
        ("file,time (ms),object,x,y,width,height\nb.jpg,9,patch,1,2,30,40", r"column time \(ms\)"),
        ("file,frame,what,x,y,width,height\nb.jpg,9,vehicle,1,2,30,40", "column what.*Rename it object"),
        ("file,time,seconds,x,y,width,height\nb.jpg,9,8,1,2,30,40", "time and seconds, which mean the same"),
        ("file;time;x;y;width;height\nb.jpg;1.040;1;2;30;40", "time is '1.040', which reads two ways"),
        ("file,time,x,y,width,height\nb.jpg,00:01:05:12,1,2,30,40", "Give seconds from the start"),
    ],
)
def test_a_column_or_a_time_that_is_not_understood_is_named(read, text, message):
    with pytest.raises(LookdownError, match=message):
        read(text)
