import json
import shutil

import numpy as np
import pytest
from PIL import Image

import lookdown
from lookdown import LookdownError
from lookdown.api.audited import FinishedAudit
from lookdown.defences.library import mixed
from lookdown.defences.own_labels import relabelled
from lookdown.defences.thresholds import RankedBoxes, matching_threshold
from lookdown.patches.controls import SOLIDS, solid
from lookdown.patches.placement import Placement
from lookdown.scenes.detections import Detections
from tests.efforts import TINY, tiny, write_effort
from tests.foreign_models import DIFFERENTIABLE

pytestmark = pytest.mark.usefixtures("few_paints")

SMALL = {"merge_classes": True, "effort": TINY}


def test_fine_tuning_wins_recall_back_from_the_worst_attack(dense, site, tmp_path, cli):
    effort = write_effort(tmp_path, tiny(search_steps=48, validation_images=8, test_images=24, rounds=2))
    # The miniature's own threshold varies with the processor, and a high one leaves less to win back.
    dense = shutil.copytree(dense, tmp_path / "dense")
    card = json.loads((dense / "detector.json").read_text())
    (dense / "detector.json").write_text(json.dumps(card | {"threshold": 0.3}))
    out, weights = tmp_path / "out", (dense / "detector.safetensors").read_bytes()
    flags = "--merge-classes", "--effort", effort, "--steps", 100, "--export", "--json"
    code, printed, _ = cli("harden", dense, site, "--out", out, *flags)
    record = json.loads(printed)["defences"]["defended"]
    assert code == 0 and record["won_back"] > 0.5
    assert (dense / "detector.safetensors").read_bytes() == weights

    tried = {(row["attack"], row["size"]): row["scores"]["recall"] for row in record["attacks"]["after"]}
    assert {("fresh", "25%"), ("transferred", "25%"), ("smaller", "20%"), ("larger", "31.2%")} <= tried.keys()
    assert any(attack.startswith("plain") for attack, _ in tried)
    assert record["recall_after"] == min(recall for (_, size), recall in tried.items() if size == "25%")
    again = lookdown.evaluate(out, site, patch=out / "patches/fresh.png", merge_classes=True)
    assert again["recall"] == pytest.approx(tried["fresh", "25%"])

    threshold = json.loads((out / "export/threshold.json").read_text())["threshold"]
    assert threshold == record["thresholds"]["after"] == lookdown.load_detector(out).card.threshold
    assert f"new score threshold of {threshold:g}" in record["sentences"][-1]
    assert "a patch means a vehicle" in (out / "report.html").read_text()
    assert list((out / "export").glob("*.onnx"))


@pytest.fixture(scope="module")
def audit(dense, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    options = {"camera": "drone-4k", "medium": "fabric", "scene_size": "20px", "merge_classes": True}
    return lookdown.audit(dense, site, out=folder, effort=tiny(ladder=(0.5,), search_steps=3), **options)


def test_it_is_trained_and_tested_on_an_audit_s_ladder_under_its_camera(dense, site, audit, tmp_path):
    run = lookdown.harden(dense, site, out=tmp_path, audit=audit.folder, size="2x1.3m", steps=2, **SMALL)
    sheet, top = audit.verdict["ladder"]
    record, patches = run.results["defences"]["defended"], run.results["patches"]
    assert [each["size"] for each in record["sizes"]] == [sheet["size"], "2x1.3m", top["size"]]
    assert record["size"] == "2x1.3m"
    assert record["sizes"][-1]["lost_before"] >= top["lost"] > 0
    assert patches[f"transferred {top['size']}"]["made_on"].startswith("roof")
    copied = {step.name for step in audit.folder.glob("steps/score-*")} & run.results["steps"].keys()
    assert copied and all(run.results["steps"][name]["reused"] for name in copied)
    fresh = patches[f"fresh {top['size']}"]["attack"]
    assert fresh["search"] and fresh["steps"] == 3
    assert fresh["conditions"] == audit.results["patches"][top["patch"]]["attack"]["conditions"]
    for shared in ("detector.json", "results.json", "report.html"):
        assert str(audit.folder) not in (tmp_path / shared).read_text()


def with_strips_losing(lost, audit, folder):
    changed = shutil.copytree(audit.folder, folder)
    results = json.loads((changed / "results.json").read_text())
    (strips,) = [trial for trial in results["trials"] if trial["placement"] == "strips"]
    for scores in strips["scores"].values():
        scores["lost"] = lost
    (changed / "results.json").write_text(json.dumps(results))
    return changed


def test_strips_are_made_anew_if_they_did_harm_in_the_audit(dense, site, audit, tmp_path):
    assert FinishedAudit(with_strips_losing(0, audit, tmp_path / "harmless")).harmful_strips() is None
    harmful = with_strips_losing(0.6, audit, tmp_path / "harmful")
    run = lookdown.harden(dense, site, out=tmp_path / "out", audit=harmful, steps=2, **SMALL)
    after = [trial for trial in run.results["trials"] if trial["patch"] == "fresh strips"]
    assert [(trial["detector"], trial["placement"]) for trial in after] == [("defended", "strips")]
    record = run.results["defences"]["defended"]
    assert record["strips"]["after"]["lost"] >= after[0]["scores"]["patch"]["lost"]
    assert "strips on the ground" in (run.folder / "report.html").read_text()


def test_an_audit_must_be_of_this_detector_and_keeps_its_own_camera(dense, lite, site, audit, tmp_path):
    def harden(detector=dense, **changes):
        options = {"out": tmp_path / "out", "audit": audit.folder, **SMALL}
        lookdown.harden(detector, site, **options | changes)

    with pytest.raises(LookdownError, match="audit this one"):
        harden(lite)
    with pytest.raises(LookdownError, match="--camera does not go with --audit"):
        harden(camera="aircraft")
    with pytest.raises(LookdownError, match="would replace the audit"):
        harden(out=audit.folder)
    with pytest.raises(LookdownError, match=r"has no results\.json"):
        harden(audit=dense)
    older = shutil.copytree(audit.folder, tmp_path / "older", ignore=shutil.ignore_patterns("steps"))
    without_ladder = audit.results | {"verdict": audit.verdict | {"ladder": []}}
    (older / "results.json").write_text(json.dumps(without_ladder))
    with pytest.raises(LookdownError, match="holds no ladder"):
        harden(audit=older)
    assert not (tmp_path / "out").exists()


def test_a_guard_covers_a_black_box_and_raises_the_alarm(dense, site, tmp_path):
    (tmp_path / "box.py").write_text(
        f"import lookdown\ninner = lookdown.load_detector({str(dense)!r})\n"
        "box = lambda: lambda batch: inner(batch)\n"
    )
    effort = tiny(validation_images=8, test_images=24, rounds=2)
    options = {"defence": "guard", "steps": 40, "stand_in": dense, "size": "35%", **SMALL, "effort": effort}
    run = lookdown.harden(f"{tmp_path}/box.py:box", site, out=tmp_path / "out", **options)
    record = run.results["defences"]["defended"]
    assert "stealthy" in {row["attack"] for row in record["attacks"]["after"]}
    assert record["doubt"] == "only transfer"

    image = lookdown.load_data(site).scenes[0].read()
    image[:, 40:49, 40:49] = np.array([1, 0, 1])[:, None, None]
    Image.fromarray((image * 255).astype(np.uint8).transpose(1, 2, 0)).save(tmp_path / "a.png")
    found = lookdown.detect(run.folder, tmp_path / "a.png", trust_code=True)
    alarms = [each["bbox"] for each in found if each["class"] == "patch alarm"]
    assert any(abs(x - 40) < 4 and abs(y - 40) < 4 for x, y, *_ in alarms)


def test_a_defended_detector_is_attacked_through_its_filter_and_can_be_audited(dense, site, tmp_path):
    run = lookdown.harden(dense, site, out=tmp_path / "out", defence="smoothing", camera="aircraft", **SMALL)
    assert run.results["patches"]["fresh"]["made_on"] == "defended"
    assert run.results["defences"]["defended"]["map_cost"] > 0
    audit = lookdown.audit(run.folder, site, out=tmp_path / "audit", scene_size="20px", **SMALL)
    assert all(trial["white_box"] for trial in audit.results["trials"]) and audit.verdict


def test_an_ultralytics_model_is_fine_tuned_and_a_transformer_is_pointed_to_the_guard(site, tmp_path):
    source = DIFFERENTIABLE["yolov8"](tmp_path)
    run = lookdown.harden(source, site, out=tmp_path / "out", steps=2, **SMALL)
    assert lookdown.load_detector(run.folder).key != lookdown.load_detector(source).key
    with pytest.raises(LookdownError, match="--defence guard"):
        lookdown.harden(DIFFERENTIABLE["yolos"](tmp_path), site, out=tmp_path / "other", **SMALL)
    assert not (tmp_path / "other").exists()


def test_a_stopped_hardening_resumes_to_the_same_weights(dense, site, tmp_path, interrupt):
    lookdown.harden(dense, site, out=tmp_path / "whole", steps=8, **SMALL)
    interrupt(6)
    with pytest.raises(KeyboardInterrupt):
        lookdown.harden(dense, site, out=tmp_path / "stopped", steps=8, **SMALL)
    assert list(tmp_path.glob("stopped/steps/harden-*/checkpoint"))
    lookdown.harden(dense, site, out=tmp_path / "stopped", steps=8, **SMALL)
    whole, resumed = (
        (tmp_path / name / "detector.safetensors").read_bytes() for name in ("whole", "stopped")
    )
    assert whole == resumed


def test_a_detector_is_never_hardened_in_place(dense, site):
    with pytest.raises(LookdownError, match="would replace"):
        lookdown.harden(dense, site, out=dense, **SMALL)


@pytest.mark.parametrize(
    ("scores", "wrong", "threshold"),
    [
        ([0.6, 0.5, 0.4, 0.2, 0.1], [0, 1, 0, 1, 1], 0.3),  # Only less sure than it was.
        ([0.6, 0.5, 0.4, 0.2, 0.1], [1, 1, 0, 0, 1], 0.3),  # Worse, and still gives three boxes.
        ([0.9, 0.8, 0.7, 0.6, 0.2], [0, 0, 1, 0, 1], 0.4),  # Better, so it may give four.
        ([], [], 0.65),
    ],
)
def test_the_new_threshold_is_as_strict_as_the_old(scores, wrong, threshold):
    before = RankedBoxes(np.array([0.9, 0.8, 0.7, 0.6]), np.array([False, True, False, True]))
    assert matching_threshold(before, 0.65, RankedBoxes(np.array(scores), np.array(wrong, bool))) == threshold


def test_many_paints_do_not_crowd_out_a_few_patches():
    paints = [solid(name, Placement(kind="vehicle", size="25%")) for name in SOLIDS]
    patch = solid("red", Placement(kind="vehicle", size="30%"))
    library = mixed((paints, 0.3), ([], 0.3), ([patch], 0.4))
    assert set(paints) < set(library) and library.count(patch) > len(library) / 2


def test_with_merged_classes_the_model_keeps_its_own_and_those_that_the_data_lacks():
    person_car_van = np.array([-1, 0, 0])
    truth = Detections.of_oriented([[5, 5, 10, 10, 0], [25, 5, 10, 8, 0.1]], [0, 0])
    answers = Detections.of([[0, 0, 10, 11], [50, 0, 54, 8], [60, 0, 64, 8]], [2, 0, 0], [0.9, 0.8, 0.1])
    own = relabelled(truth, answers, person_car_van, threshold=0.5)
    assert own.labels.tolist() == [2, 1, 0]
    assert own.is_oriented.tolist() == [True, True, False]
