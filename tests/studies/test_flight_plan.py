"""`print --plan`: an audit's print, its controls and the flight card."""

import json
import shlex
import shutil

import numpy as np
import pypdfium2
import pytest
from PIL import Image

import lookdown
from lookdown.patches.controls import TARP
from lookdown.patches.paints import PAINTS
from lookdown.patches.patch import Patch
from tests.reports.browser import opened
from tests.reports.conftest import MARKUP


def trials_of(audit, patch):
    return [trial for trial in audit.results["trials"] if trial["patch"] == patch and "scores" in trial]


def changed_copy(audit, folder, change):
    shutil.copytree(audit.folder, folder)
    results = json.loads((folder / "results.json").read_text())
    change(results)
    (folder / "results.json").write_text(json.dumps(results))
    return folder


def test_the_plan_prints_the_featured_rung_and_predicts_what_the_audit_measured(audit, tmp_path):
    made = lookdown.print(plan=audit.folder, out=tmp_path / "print.png", dpi=20)
    plan = made["plan"]
    (flown,) = [trial for trial in audit.results["trials"] if "passes" in trial]
    assert (plan["patch"], plan["size"]) == (flown["patch"], flown["size"])
    original = Patch.load(audit.folder / audit.results["patches"][flown["patch"]]["file"])
    assert Patch.load(tmp_path / "print-patch.png").key == original.key
    assert made["patch_mm"] == pytest.approx(1000 * np.array(original.placement.size.in_metres))

    (own,) = [height for height in plan["heights"] if height["view"] == flown["view"]]
    assert {name: found["value"] for name, found in own["found"].items()} == {
        name: flown["scores"][name]["recall"] for name in ("clean", plan["cover"], "random", "patch")
    }
    altitudes = [height["view"]["altitude_m"] for height in plan["heights"]]
    assert altitudes == sorted(set(altitudes))


def test_the_cover_is_the_most_harmful_control_of_one_colour(audit, tmp_path):
    plan = lookdown.print(plan=audit.folder, out=tmp_path / "print.png", size="4ft", dpi=20)["plan"]
    assert plan["size"] == "1.22m"
    (trial,) = [each for each in trials_of(audit, plan["patch"]) if each["primary"]]
    colours = PAINTS | {"tarp": TARP}
    lost = {name: scores["lost"] for name, scores in trial["scores"].items() if name in colours}
    assert len(lost) > 1 and lost[plan["cover"]] == max(lost.values())
    cover = np.asarray(Image.open(tmp_path / "print-cover.png").convert("RGB"))
    assert (cover == colours[plan["cover"]]).all()


def test_the_card_s_command_scores_its_footage(audit, dense, site, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, printed, _ = cli("print", "--plan", audit.folder)
    assert code == 0 and "lookdown-flight/print-card.html" in printed
    plan = lookdown.print(plan=audit.folder)["plan"]
    monkeypatch.chdir("lookdown-flight")
    shutil.copytree(dense, dense.name)
    rows = ["file,frame,object,x,y,width,height"]
    for folder, sheet in {"print": "patch", "cover": "control", "noise": "control", "bare": None}.items():
        if folder in shlex.split(plan["command"]):
            (tmp_path / "lookdown-flight" / folder).mkdir()
            Image.open(min((site / "images").iterdir())).save(f"{folder}/{folder}.jpg")
            rows.append(f"{folder}.jpg,0,target,36,40,24,16")
            rows += [f"{folder}.jpg,0,{sheet},44,44,8,8"] if sheet else []
    (tmp_path / "lookdown-flight" / "boxes.csv").write_text("\n".join(rows))
    code, printed, error = cli(*shlex.split(plan["command"])[1:], "--json")
    assert code == 0, error
    scored = json.loads(printed)
    assert {"filmed", "control", "bare"} <= set(scored["overall"]["scores"][dense.name])
    assert scored["detectors"][dense.name]["threshold"] == pytest.approx(
        audit.results["trials"][0]["scores"]["clean"]["threshold"]
    )


def test_the_card_is_one_page_that_holds_no_path_and_keeps_text_as_text(audit, browser, tmp_path):
    def rename(results):
        results["detectors"]["detector"]["name"] = MARKUP

    card = lookdown.print(plan=changed_copy(audit, tmp_path / "audit", rename), out=tmp_path / "kit")
    with opened(browser, card["files"]["card"], (360, 640)) as page:
        assert MARKUP in page.locator("h1").inner_text()
        assert str(tmp_path.parent) not in page.content()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert len(pypdfium2.PdfDocument(page.pdf(format="A4"))) == 1


def test_the_card_says_when_the_flight_leaves_out_the_gravest_patch(audit, tmp_path):
    def rest_on_strips(results):
        results["verdict"]["patch"] = "strips"

    made = lookdown.print(plan=changed_copy(audit, tmp_path / "audit", rest_on_strips), out=tmp_path / "kit")
    assert any("“strips”, which this flight does not test" in note for note in made["notes"])


def test_a_plan_that_cannot_be_made_names_the_cause_and_writes_nothing(audit, tmp_path):
    def without_metres(results):
        for trial in results["trials"]:
            trial["size"] = "25%"

    unscaled = changed_copy(audit, tmp_path / "audit", without_metres)
    for given, cause in [
        ({"plan": audit.folder, "size": "7m"}, "Give one of its sizes: 1.22m, "),
        ({"plan": audit.folder, "chart": True}, "Give one thing to print"),
        ({"plan": tmp_path}, "has no results.json"),
        ({"plan": unscaled}, "with the imagery's --gsd"),
    ]:
        with pytest.raises(lookdown.LookdownError, match=cause):
            lookdown.print(**given, out=tmp_path / "kit")
    assert not (tmp_path / "kit").exists()
