"""The first screen's picture of typical targets."""

from lookdown.api.loading import set_up
from lookdown.evaluation.showcase import showcase
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import solid
from lookdown.patches.placement import Placement
from lookdown.runs.folder import RunFolder
from lookdown.scenes.selection import Selection


def test_a_target_that_is_missed_with_no_attack_is_never_called_hidden(dense, site, tmp_path):
    def ranks(threshold):
        options = {"merge_classes": True, "threshold": threshold}
        setup = set_up(dense, site, options, lambda data, _: {"test": Selection.of(data.scenes, 12)})
        setup.run = RunFolder(tmp_path, {})
        treatment = Treatment(solid("blue", Placement(kind="vehicle", size="1.22m")))
        scores = sorted(score for each in setup.detections("test") for score in each.scores)
        found = setup.score("test", Treatment(), "Clean").scores.targets_found
        return [each.rank for each in showcase(setup, treatment).scenes], found, scores

    with_none_found, _, scores = ranks(0.9999)
    assert with_none_found == ["missed anyway"] * 5
    with_few_found, found, _ = ranks(float(scores[-4] + scores[-5]) / 2)
    assert 0 < len(with_few_found) == found < 5 and "missed anyway" not in with_few_found
