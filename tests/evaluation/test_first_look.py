"""`audit` and `harden` stop before any long work if the detector finds almost nothing."""

import numpy as np
import pytest

import lookdown
from lookdown import Detections, LookdownError
from tests.efforts import TINY


def altered(dense, change):
    inner = lookdown.load_detector(dense)
    return lambda batch: [change(found) for found in inner(batch)]


def faint(found):
    return Detections(found.boxes, found.labels, found.scores * 0.2)


def oversized(found):
    return Detections(
        found.boxes + np.float32([0, 0, 1, 1]) * np.tile(found.sizes, 2), found.labels, found.scores
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [(faint, "lower --threshold"), (oversized, "do not fit"), (lambda found: found[:0], "kind of imagery")],
)
def test_an_audit_stops_with_the_likely_cause(change, cause, dense, site, tmp_path):
    with pytest.raises(LookdownError, match=f"With no patch at all.*{cause}"):
        lookdown.audit(
            altered(dense, change),
            site,
            out=tmp_path / "run",
            effort=TINY,
            stand_in=dense,
            threshold=0.5,
            merge_classes=True,
        )
    assert not (tmp_path / "run").exists()


def test_a_hardening_stops_if_the_camera_is_too_far_off(dense, site, tmp_path):
    camera = {"camera": "aircraft", "altitude": "5x", "merge_classes": True}
    with pytest.raises(LookdownError, match="Give a lower --altitude"):
        lookdown.harden(dense, site, out=tmp_path / "run", effort=TINY, **camera)
