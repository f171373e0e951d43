import pytest

from lookdown.studies.built_in.print_sizes import TargetSize

CAR = TargetSize(4.6, 1.9, "m")
SHAPES = [CAR, TargetSize(40, 36, "m"), TargetSize(60, 10, "m"), TargetSize(80, 35, "%")]


def test_a_car_gets_the_published_sizes():
    assert (CAR.sheet, CAR.strip) == ("1.22m", "3.2x0.2m")
    assert [CAR.rung(share) for share in (0.3, 0.5)] == ["2x1.3m", "3.1x1.4m"]


def test_the_default_print_follows_larger_targets():
    assert [target.sheet for target in SHAPES[1:]] == ["16m", "10m", "25%"]


@pytest.mark.parametrize("target", SHAPES)
@pytest.mark.parametrize("share", [0.06, 0.3, 0.5, 0.9])
def test_a_rung_covers_its_share_and_lies_within_the_target(target, share):
    size = target.rung(share)
    to_unit = 100 if target.unit == "%" else 1
    assert target.area(size) == pytest.approx(share * target.length * target.width, rel=0.08)
    assert size.height <= size.width <= target.length / to_unit and size.height <= target.width / to_unit
