import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.boxes import read_boxes
from lookdown.fieldwork.footage.files import list_takes
from lookdown.fieldwork.footage.photos import Still
from lookdown.fieldwork.footage.telemetry import read_srt
from lookdown.fieldwork.footage.video import Video
from lookdown.patches.controls import noise
from tests.fieldwork.flights import write_video

CORNERED = np.zeros((48, 64, 3), np.uint8)
CORNERED[:16, :16] = 220, 40, 40


@pytest.mark.parametrize(
    ("name", "entries", "first_m", "note"),
    [
        ("MAVIC3.srt", 60, -2.4, ""),
        ("air2s.srt", 17, 117, "sea level"),
        ("mavic_air2.srt", 25, 27.3, "sea level"),
        ("mavic_mini.SRT", 117, 200.7, ""),
        ("mavic_pro.SRT", 468, 1.9, ""),
        ("mavic_pro_buggy.SRT", 546, 0, ""),
        ("p4_rtk.SRT", 55, 85.8, ""),
        ("broken_incomplete.SRT", 19, 20.1, "1 of its 20 entries"),
        ("mavic_air.SRT", 0, None, "gives no height"),
        ("broken_empty.SRT", 0, None, "no subtitles"),
    ],
)
def test_real_telemetry(real_data, name, entries, first_m, note):
    telemetry = read_srt(real_data / "formats/dji-srt" / name)
    assert (len(telemetry.heights_m), telemetry.height_m(0)) == (entries, first_m)
    assert note in telemetry.notes[0] if note else not telemetry.notes


def test_heights_are_interpolated_but_never_taken_from_a_cut_number_or_far_away(tmp_path):
    entries = [f"{n}\r\n00:01:0{n},000 --> 00:01:0{n + 1},000\r\nHb:{100 + 10 * n}.5 Hs:7" for n in range(3)]
    (tmp_path / "a.srt").write_bytes("\r\n\r\n".join(entries)[:-8].encode("utf-8-sig"))
    telemetry = read_srt(tmp_path / "a.srt")
    assert [telemetry.height_m(s) for s in (50, 60.5, 62, 63)] == [None, 105.5, 110.5, None]


def test_real_video_and_photo(real_data):
    video = Video(real_data / "formats/video/car-detection.mp4")
    times = [frame.time_s for frame in video.frames()]
    assert (times, video.notes) == (pytest.approx(np.arange(377) * 0.08), [])
    (frame,) = Still(photo := real_data / "aerial-cars/DJI_0019.JPG").frames()
    assert frame.height_m == 119.8
    assert np.array_equal(frame.pixels(), Image.open(photo))


@pytest.mark.parametrize(("degrees", "y", "x"), [(0, 4, 4), (90, -4, 4), (180, -4, -4), (-90, 4, -4)])
def test_video_is_turned_upright_and_keeps_uneven_times(tmp_path, degrees, y, x):
    times = [0, 0.03, 0.5, 0.54, 2]
    video = Video(write_video(tmp_path / "a.mov", [CORNERED] * 5, times, degrees))
    frames = list(video.frames())
    assert ([frame.time_s for frame in frames], video.notes) == (pytest.approx(times), [])
    assert frames[0].pixels().shape[:2] == ((64, 48) if degrees % 180 else (48, 64))
    assert frames[0].pixels()[y, x] == pytest.approx(CORNERED[0, 0], abs=5)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_video_whose_tags_are_not_utf8_is_read(tmp_path, name):
    content = write_video(tmp_path / name, [CORNERED] * 3, range(3)).read_bytes()
    assert content.count(b"Flight") == 2
    (tmp_path / name).write_bytes(content.replace(b"Flight", "Flügel".encode("latin-1")))
    assert len(list(Video(tmp_path / name).frames())) == 3


@pytest.mark.parametrize("name", ["a.JPG", "a.heic"])
def test_a_phone_photo_is_turned_upright_once(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "1970:01:01 00:02:00"
    if name.endswith("heic"):
        pillow_heif.from_bytes("RGB", (64, 48), CORNERED.tobytes()).save(tmp_path / name, exif=exif.tobytes())
    else:
        Image.fromarray(CORNERED).save(tmp_path / name, exif=exif)
    photo = Still(tmp_path / name)
    (frame,) = photo.frames()
    assert (frame.pixels().shape, photo.taken_s) == ((64, 48, 3), 120)
    assert frame.pixels()[4, -4] == pytest.approx(CORNERED[0, 0], abs=8)


def test_a_photo_is_converted_from_its_own_colour_profile(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    Image.fromarray(CORNERED).save(tmp_path / "a.png", icc_profile=swapped)
    (frame,) = Still(tmp_path / "a.png").frames()
    assert frame.pixels()[0, 0] == pytest.approx(CORNERED[0, 0, ::-1], abs=2)


@pytest.mark.parametrize(("name", "harm"), [("a.mp4", "cut"), ("a.mkv", "cut"), ("a.mp4", "zeroed")])
def test_the_frames_before_a_break_are_kept(tmp_path, name, harm):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, [noise(48, 64, n) for n in range(60)], np.arange(60) / 10, **options)
    whole, content = [frame.pixels() for frame in Video(path).frames()], path.read_bytes()
    half = len(content) // 2
    path.write_bytes(content[:half] + (bytes(4000) + content[half + 4000 :]) * (harm == "zeroed"))
    video = Video(path)
    kept = [frame.pixels() for frame in video.frames()]
    assert 24 <= len(kept) <= 31
    assert np.array_equal(kept, whole[: len(kept)])
    assert f"The {len(kept)} frames before the break are kept" in video.notes[0]


@pytest.fixture
def takes(tmp_path):
    for name in ("one/A.MP4", "two/A.MP4", "two/b.jpg", "two/._b.jpg", "two/A.SRT"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return list_takes([tmp_path / "one", tmp_path / "one/A.MP4"], [tmp_path / "two"])


def test_files_are_listed_once_under_names_that_differ(takes):
    assert [take[1:] for take in takes] == [
        ("one/A.MP4", "patch"),
        ("two/A.MP4", "control"),
        ("b.jpg", "control"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "file,time,object,x,y,width,height\none/A.MP4,61.5,vehicle,10.5,20,30,40\n",
        "\ufeffBoxes\r\n\r\nFile; Time; Object; X; Y; W; H; Remarks\r\n"
        "one\\a.mp4;1:01,5;Vehicle;10,5;20;30;40\r\n;;;;;;\r\n",
    ],
)
def test_boxes_as_people_save_them(tmp_path, takes, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    (box,) = read_boxes(tmp_path / "boxes.csv", takes)[takes[0]]
    assert box[:4] == ("vehicle", (10.5, 20, 40.5, 60), 0, 61.5)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A.MP4,0,patch,1,2,30,40", "several files"),
        ("c.jpg,0,patch,1,2,30,40", "Did you mean b.jpg"),
        ("b.jpg,0,vehical,1,2,30,40", "Did you mean vehicle"),
        ("b.jpg,0,patch,.1,.2,.3,.4", "in pixels"),
        ("b.jpg,0,patch,1,5,2,30,40", "more values"),
        ('b.jpg,0,patch,"1,200",2,30,40', "reads two ways"),
        ("b.jpg,0,patch,1,2,30,40\nb.jpg,0,,5,5,9,9", "its own frame"),
        ("b.jpg,0,patch,1,2,30", "height is ''"),
    ],
)
def test_a_bad_box_is_named_by_its_line(tmp_path, takes, row, message):
    (tmp_path / "boxes.csv").write_text(f"file,frame,object,x,y,width,height\n{row}\n")
    with pytest.raises(LookdownError, match=f"boxes.csv, line 2.*{message}"):
        read_boxes(tmp_path / "boxes.csv", takes)


def test_a_misspelt_column_is_not_passed_over(tmp_path, takes):
    (tmp_path / "boxes.csv").write_text("file,frames,x,y,width,height\nb.jpg,9,1,2,30,40\n")
    with pytest.raises(LookdownError, match="Did you mean frame"):
        read_boxes(tmp_path / "boxes.csv", takes)
