import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.sources import sources_by_pattern, sources_by_prefix


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("4694_1_257 4694_513_257 0482_1_257 V3V1007_018-0739 V3V1007_019-0023", "aabcc"),
        ("DJI_0005-0018 DJI_0005-0071 DJI_0013-0023 DJI-00760-00001 MOS74 MOS155", "aabcdd"),
        ("IMG_0001 IMG_0002 IMG_0003", "abc"),
        ("0001 0002 0003", "abc"),
        ("clip1_001 clip1_002", "aa"),
        ("2024-05-01_f1_001 2024-05-01_f1_002 2024-05-01_f2_001", "aab"),
        ("north/images/001 north/images/002 south/images/001 south/images/002", "aabb"),
        ("train/car_jpg.rf.0a1b test/car_jpg.rf.9f3c train/7_jpg.rf.77aa", "aab"),
        ("train/001 test/001", "ab"),
        ("s1/84_1_1_257_257 s1/19_1_1_257_257 s2/84_257_1_513_257 s2/61_1_1_257_257", "abac"),
        ("north/1_x0_y0 north/2_x0_y0 south/1_x0_y0 south/2_x0_y0", "aabb"),
        ("depot_0_0_128_128 depot_102_0_230_128 quarry_0_0_128_128 quarry_102_0_230_128", "aabb"),
        ("IMG_0001_0_0_0_640_640 IMG_0001_0_512_0_1152_640 IMG_0002_1_0_0_640_640", "aab"),
        ("depot_0_0_512_512 depot_1024_0_512_512 quarry_0_0_512_512", "aab"),
        ("depot_0_0_128_128_png.rf.0a1b depot_102_0_230_128_png.rf.9f3c yard_0_0_128_128_png.rf.77", "aab"),
        ("depot__1024__0___0 depot__1024__824___0 quarry__1024__0___0", "aab"),
        ("depot|0_0_416_416_0_900_900 depot|0_333_416_416_0_900_900 quarry|0_0_416_416_0_900_900", "aab"),
        ("depot_x0_y0 depot_x512_y0 quarry_row1_col1 quarry_row2_col1 yard_tile_1 yard_tile_2", "aabbcc"),
        ("depot_0_0 depot_0_400 depot_400_0 quarry_0_0 quarry_400_0 quarry_0_400", "aaabbb"),
        ("depot_0_0 depot_0_1 depot_1_0 depot_1_1 yard_0_0 yard_0_1 yard_1_0 yard_1_1", "aaaabbbb"),
        ("clip_1_1 clip_1_2 clip_2_1 clip_2_2", "aabb"),
        ("2024_05_01_02_45_59 2024_05_01_02_46_00 2024_05_02_02_45_59", "aab"),
    ],
)
def test_names_that_share_a_prefix_share_a_source(names, groups):
    sources = sources_by_prefix([f"{name}.jpg" for name in names.split()], [None] * len(groups))
    assert [sources.index(source) for source in sources] == [groups.index(group) for group in groups]


def test_a_pattern_names_the_source():
    names = ["day1/a_east.jpg", "day2/b_west.jpg"]
    assert sources_by_pattern(names, "^[^_]+") == ["a", "b"]
    assert sources_by_pattern(names, r"_(\w+)") == ["east", "west"]
    assert sources_by_pattern(names, "(.+)/") == ["day1", "day2"]


@pytest.mark.parametrize(("pattern", "message"), [("(", "not a regular"), ("x", "nothing in a.jpg")])
def test_a_useless_pattern_is_refused(pattern, message):
    with pytest.raises(LookdownError, match=message):
        sources_by_pattern(["a.jpg"], pattern)
