"""Searches that run side by side, as on a GPU. On a CPU their patches can be compared bit for bit."""

import pytest

from lookdown.api.loading import set_up
from lookdown.attacks.job import Attacker
from lookdown.attacks.making import PatchMaker
from lookdown.attacks.settings import Attack
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RunFolder
from lookdown.scenes.selection import Selection
from tests.toy_detectors import weak_to_a_spot, write_car_park

pytestmark = pytest.mark.usefixtures("few_paints")

SEARCHES = [
    Attack(method="camolo", search=True, size=size, steps=steps, texture_px=10, batch=2)
    for size, steps in (("10px", 4), ("14px", 7))
]


def made(setup, folder):
    attacker = Attacker(RunFolder(folder, {}))
    files = [
        attacker.patch_file(setup, attack, "Making", later=SEARCHES[number + 1 :])
        for number, attack in enumerate(SEARCHES)
    ]
    return [Patch.load(file) for file in files]


def test_each_search_keeps_its_own_budget_and_result_even_if_they_are_stopped(
    interrupt, monkeypatch, tmp_path
):
    def parts(data, _):
        return {"train": Selection.of(data.scenes[:6]), "validation": Selection.of(data.scenes[6:12])}

    setup = set_up(weak_to_a_spot(), write_car_park(tmp_path / "park"), {"threshold": 0.5}, parts)
    alone = made(setup, tmp_path / "alone")
    monkeypatch.setattr(PatchMaker, "takes_a_head_start", True)
    interrupt(5)
    with pytest.raises(KeyboardInterrupt):
        made(setup, tmp_path / "together")
    assert list(tmp_path.glob("together/steps/attack-*/.*.checkpoint"))
    together = made(setup, tmp_path / "together")
    assert [patch.recipe["search"]["steps"] for patch in together] == [4, 7]
    for first, second in zip(together, alone, strict=True):
        assert first.key == second.key
        assert first.recipe["curve"] == [pytest.approx(point) for point in second.recipe["curve"]]
