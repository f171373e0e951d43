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
