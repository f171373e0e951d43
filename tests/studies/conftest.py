import pytest

import lookdown
from tests.efforts import ranking_few_paints, tiny

SMALL = {"merge_classes": True, "scene_size": "32px", "effort": tiny(test_images=24, training_steps=10)}


@pytest.fixture(scope="session")
def audit(dense, lite, site, tmp_path_factory):
    steps = {"search_steps": 12, "scene_steps": 4, "train_images": 12, "validation_images": 4}
    effort = tiny(
        **steps,
        test_images=24,
        sweep_images=4,
        ladder=(0.5,),
        ranges=("0.5x", "1.5x"),
        passes=2,
        best_frame_steps=2,
    )
    out = tmp_path_factory.mktemp("audit")
    with ranking_few_paints():
        return lookdown.audit(dense, site, out=out, stand_in=[lite, dense], **SMALL | {"effort": effort})
