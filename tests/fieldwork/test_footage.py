"""Reading videos, photos, telemetry and folders of them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

import lookdown
from lookdown.errors import LookdownError
from lookdown.fieldwork.footage.files import list_footage
from lookdown.fieldwork.footage.photos import Still
from lookdown.fieldwork.footage.telemetry import read_srt
from lookdown.fieldwork.footage.video import Video
from lookdown.patches.controls import noise
from lookdown.results.field import Role
from tests.fieldwork.flights import BT601, BT709, write_video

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


def srt(*entries):
    return "\n".join(
        f"{n}\n00:00:{second:02},000 --> 00:00:{second + 1:02},000\n{text}\n"
        for n, (second, text) in enumerate(entries, 1)
    )


def test_each_entry_gives_its_own_kind_of_height(tmp_path):
    low = "D 5.00m, H 20.00m, H.S 0.00m/s"
    (tmp_path / "a.srt").write_text(srt((0, low), (1, low), (2, "[iso : 100] [altitude: 90.000000] ")))
    telemetry = read_srt(tmp_path / "a.srt")
    assert [telemetry.height_m(second) for second in (1, 1.5, 2)] == [20, 20, 90]
    assert "mixes kinds of height: 'H' in 2 and 'altitude' in 1" in telemetry.notes[0]


def test_two_flights_pasted_together_are_not_shuffled_into_one(tmp_path):
    (tmp_path / "a.srt").write_text(srt((0, "H 20,5m"), (1, "H 100ft"), (0, "H 90m"), (1, "H 90m")))
    telemetry = read_srt(tmp_path / "a.srt")
    assert telemetry.heights_m.tolist() == pytest.approx([20.5, 30.48])
    assert "start again after 2 entries" in telemetry.notes[0]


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


@pytest.mark.parametrize("share", [0.5, 0.15, 0.22])
@pytest.mark.parametrize(("name", "harm"), [("a.mp4", "cut"), ("a.mkv", "cut"), ("a.mp4", "zeroed")])
def test_the_frames_before_a_break_are_kept(tmp_path, name, harm, share):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, [noise(48, 64, n) for n in range(60)], np.arange(60) / 10, **options)
    whole = [frame.pixels() for frame in Video(path).frames()]
    content = path.read_bytes()
    at = int(share * len(content))
    path.write_bytes(content[:at] if harm == "cut" else content[:at] + bytes(4000) + content[at + 4000 :])
    video = Video(path)
    kept = [frame.pixels() for frame in video.frames()]
    assert 60 * share - 6 <= len(kept) <= 60 * share + 1
    assert np.array_equal(kept, whole[: len(kept)])
    assert f"The {len(kept)} frames before the break are kept" in video.notes[0]


def encoded(path, frames, x264="", **settings):
    """Encodes frames that are already in a pixel format, at ten a second, with the codec's `settings`."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, options={"x264-params": x264, "preset": "veryfast"})
        shape = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": frames[0].format.name}
        for name, value in (shape | settings).items():
            setattr(stream.codec_context, name, value)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return path


def in_yuv(pixels, matrix=BT601, colour_range=1):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
    return frame.reformat(format="yuv420p", dst_colorspace=min(matrix, 5), dst_color_range=colour_range)


def first_pixels(path):
    return next(Video(path).frames()).pixels()


@pytest.mark.parametrize(
    ("size", "matrix", "tags"),
    [
        ((1280, 720), BT709, {}),
        ((720, 1280), BT709, {}),
        ((720, 576), BT601, {}),
        ((1280, 720), BT601, {"colorspace": BT601}),
        ((64, 48), BT709, {"colorspace": BT709}),
        ((64, 48), BT709, {"colorspace": BT709, "color_range": 2}),
        ((1280, 720), BT709, {"color_range": 2}),
    ],
)
def test_colours_follow_the_tags_or_else_the_size(tmp_path, size, matrix, tags):
    frame = in_yuv(np.full((*size[::-1], 3), (30, 200, 60), np.uint8), matrix, tags.get("color_range", 1))
    path = encoded(tmp_path / "a.mp4", [frame], **tags)
    with av.open(str(path)) as container:
        assert next(container.decode(video=0)).colorspace == tags.get("colorspace", 2)
    assert first_pixels(path)[20, 20].tolist() == pytest.approx((30, 200, 60), abs=3)


def test_wide_gamut_video_is_converted_to_srgb(tmp_path):
    # This is sRGB (200, 80, 80) in Display P3.
    frame = in_yuv(np.full((48, 64, 3), (186, 88, 84), np.uint8), BT709)
    path = encoded(tmp_path / "a.mp4", [frame], colorspace=BT709, color_primaries=12, color_trc=BT709)
    assert first_pixels(path)[20, 20].tolist() == pytest.approx((200, 80, 80), abs=5)


@pytest.mark.parametrize(("transfer", "white"), [(16, 0.58), (18, 0.75)])
def test_hdr_video_keeps_its_greys_and_says_so(tmp_path, transfer, white):
    # ITU-R BT.2408 gives these signals for white and for 18% grey, in PQ and in HLG.
    signal = np.full((48, 64, 3), 0.38)
    signal[:, 32:] = white
    frame = in_yuv((255 * signal).round().astype(np.uint8), BT709)
    video = Video(encoded(tmp_path / "a.mp4", [frame], colorspace=9, color_primaries=9, color_trc=transfer))
    (shown,) = [frame.pixels() for frame in video.frames()]
    assert shown[20, 8].tolist() == pytest.approx([100] * 3, abs=4)
    assert shown[20, 56].min() > 235
    assert "is HDR" in video.notes[0]


@pytest.mark.parametrize(("aspect", "shape"), [(Fraction(4, 3), (48, 85)), (Fraction(1, 2), (96, 64))])
def test_pixels_that_are_not_square_are_stretched(tmp_path, aspect, shape):
    pixels = first_pixels(encoded(tmp_path / "a.mp4", [in_yuv(CORNERED)], sample_aspect_ratio=aspect))
    assert pixels.shape[:2] == shape
    assert (pixels[..., 0] > 130).mean() == pytest.approx(16 * 16 / (48 * 64), abs=0.005)


@pytest.mark.parametrize(("degrees", "y", "x"), [(0, 4, -4), (90, -4, -4), (-90, 4, 4)])
def test_a_mirrored_video_is_shown_mirrored(tmp_path, degrees, y, x):
    pixels = first_pixels(write_video(tmp_path / "a.mov", [CORNERED], [0], degrees, mirrored=True))
    assert pixels[y, x] == pytest.approx(CORNERED[0, 0], abs=5)


def test_interlaced_video_is_not_combed(tmp_path):
    def woven(number):
        pixels = np.zeros((64, 128, 3), np.uint8)
        for field in (0, 1):
            left = 8 * (2 * number + field)
            pixels[field::2, left : left + 24] = 255
        return in_yuv(pixels)

    path = encoded(tmp_path / "a.mts", [woven(number) for number in range(5)], "interlaced=1:tff=1:crf=10")
    video = Video(path)
    frames = list(video.frames())
    assert ([frame.time_s for frame in frames], video.notes) == (pytest.approx(np.arange(5) / 10), [])
    assert abs(np.diff(frames[2].pixels()[8:-8].astype(int), axis=0)).mean() < 3


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.ts"])
def test_an_open_gop_video_that_was_cut_at_a_keyframe_is_read_whole(tmp_path, name):
    ground = cv2.resize(noise(12, 40, 0), (320, 96), interpolation=cv2.INTER_CUBIC)
    frames = [in_yuv(ground[:, number : number + 128]) for number in range(60)]
    x264 = "open-gop=1:keyint=20:min-keyint=20:bframes=3:b-adapt=0:scenecut=0:repeat-headers=1"
    whole = encoded(tmp_path / "whole.mp4", frames, x264)
    with av.open(str(whole)) as source, av.open(str(tmp_path / name), "w") as cut:
        stream = cut.add_stream_from_template(source.streams.video[0])
        keyframes = 0
        for packet in source.demux():
            keyframes += packet.is_keyframe
            if packet.size and keyframes >= 2:
                packet.stream = stream
                cut.mux(packet)
    video = Video(tmp_path / name)
    kept = [frame.pixels() for frame in video.frames()]
    assert np.array_equal(kept, [frame.pixels() for frame in Video(whole).frames()][20:])
    assert video.notes == []


def test_heights_come_from_a_subtitle_track_unless_a_file_beside_it_has_them(tmp_path):
    plain = write_video(tmp_path / "plain.mp4", [CORNERED] * 3, range(3))
    (tmp_path / "track.srt").write_text(srt(*[(n, f"D 5.00m, H {20 + 10 * n}.00m") for n in range(3)]))
    with (
        av.open(str(plain)) as pictures,
        av.open(str(tmp_path / "track.srt")) as subtitles,
        av.open(str(tmp_path / "a.mkv"), "w") as both,
    ):
        streams = [both.add_stream_from_template(each.streams[0]) for each in (pictures, subtitles)]
        for source, stream in zip((pictures, subtitles), streams, strict=True):
            for packet in source.demux():
                if packet.size:
                    packet.stream = stream
                    both.mux(packet)
    assert [frame.height_m for frame in Video(tmp_path / "a.mkv").frames()] == [20, 30, 40]
    (tmp_path / "a.srt").write_text(srt(*[(n, "H 7m") for n in range(3)]))
    assert [frame.height_m for frame in Video(tmp_path / "a.mkv").frames()] == [7, 7, 7]


def test_heights_come_from_the_text_track_that_dji_writes_in_an_mp4(tmp_path):
    plain = write_video(tmp_path / "plain.mp4", [CORNERED] * 3, range(3))
    with av.open(str(plain)) as pictures, av.open(str(tmp_path / "a.mp4"), "w") as both:
        video = both.add_stream_from_template(pictures.streams[0])
        track = both.add_mux_stream("mov_text", time_base=Fraction(1, 1000))
        for packet in pictures.demux():
            if packet.size:
                packet.stream = video
                both.mux(packet)
        for second in range(3):
            text = f"F/2.8, GPS (-121.7458, 48.0771, 17), D 5.00m, H {20 + second}.50m, H.S n/a".encode()
            packet = av.Packet(len(text).to_bytes(2) + text)
            packet.stream = track
            packet.time_base = Fraction(1, 1000)
            packet.pts = packet.dts = 1000 * second
            packet.duration = 1000
            both.mux(packet)
    assert [frame.height_m for frame in Video(tmp_path / "a.mp4").frames()] == [20.5, 21.5, 22.5]


def touched(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_files_are_listed_once_under_names_that_differ(tmp_path):
    touched(tmp_path, "A.MP4", "two/A.MP4", "two/b.jpg", "two/._b.jpg", "two/A.SRT", "two/bare/c.tif")
    (tmp_path / "two/loop").symlink_to(tmp_path / "two")
    given = {
        Role.PATCH: [tmp_path / "A.MP4", tmp_path / "two/../A.MP4"],
        Role.CONTROL: [tmp_path / "two"],
        Role.BARE: [tmp_path / "two/bare"],
    }
    assert [(file.name, file.role) for file in list_footage(given).files] == [
        ("A.MP4", "patch"),
        ("two/A.MP4", "control"),
        ("b.jpg", "control"),
        ("c.tif", "bare"),
    ]


def test_our_own_output_is_not_footage_and_whatever_is_skipped_is_listed(tmp_path):
    touched(tmp_path, "A.MP4", "raw/A.DNG", "run/annotated/patch/A.MP4")
    (tmp_path / "run/run.json").write_text('{"format_version": 1}')
    Image.fromarray(CORNERED).save(tmp_path / "mine.png")
    lookdown.print(tmp_path / "mine.png", size="2cm", out=tmp_path / "print.png")
    listing = list_footage({Role.PATCH: [tmp_path]}, other_inputs=[tmp_path / "mine.png"])
    assert [file.name for file in listing.files] == ["A.MP4"]
    assert listing.notes() == [
        "Skipped, as not a video or a photo that lookdown reads: A.DNG.",
        "Skipped, as made by lookdown: print-control.png, print-proof.png, print.png.",
    ]
    with pytest.raises(LookdownError, match="There is no footage"):
        list_footage({Role.PATCH: [tmp_path / "run"]})


def test_a_change_anywhere_in_a_long_file_changes_its_key(tmp_path):
    content = bytearray(40_000_000)
    (tmp_path / "a.mp4").write_bytes(content)
    (file,) = list_footage({Role.PATCH: [tmp_path]}).files
    before = file.key()
    content[100_000] = 1
    (tmp_path / "a.mp4").write_bytes(content)
    assert file.key() != before
