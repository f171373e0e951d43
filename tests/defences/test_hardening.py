import json

import numpy as np
import pytest

import lookdown
from lookdown import LookdownError
from lookdown.defences.finetuning import _Rounds
from lookdown.defences.settings import Defence
from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import Matched
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.scenes.detections import Detections
from lookdown.studies import built_in
from tests.foreign_models import DIFFERENTIABLE
from tests.miniatures import scene

SMALL = {"merge_classes": True, "effort": "quick"}
TOKEN = built_in.Effort(1, 1, 1, 4, 2, 4, 2, 2, 1)


def test_fine_tuning_wins_recall_back_from_the_worst_attack(dense, site, tmp_path, monkeypatch, cli):
    monkeypatch.setitem(built_in.EFFORTS, "quick", built_in.Effort(1, 30, 2, 16, 8, 24, 24, 2, 2))
    before = (dense / "detector.safetensors").read_bytes()
    flags = "--merge-classes", "--effort", "quick", "--steps", 100, "--threshold", 0.4, "--export", "--json"
    code, out, _ = cli("harden", dense, site, "--out", tmp_path, *flags)
    record = json.loads(out)["defences"]["defended"]
    assert code == 0 and record["won_back"] > 0.2 and (dense / "detector.safetensors").read_bytes() == before
    tried = {(row["attack"], row["size"]): row["scores"]["recall"] for row in record["attacks"]["after"]}
    assert {("fresh", "25%"), ("transferred", "25%"), ("smaller", "20%"), ("larger", "31.2%")} <= tried.keys()
    assert any(attack.startswith("plain") for attack, _ in tried) and record["recall_after"] == min(
        tried.values()
    )
    decoys = {when: scores["added_false_alarms"] for when, scores in record["empty_ground"].items()}
    assert record["won_back_at_size"] > 0.5 and decoys["after"] < decoys["before"]
    again = lookdown.evaluate(
        tmp_path, site, patch=tmp_path / "patches/fresh.png", merge_classes=True, threshold=0.4
    )
    assert again["recall"] == pytest.approx(tried["fresh", "25%"])
    assert "a patch means a vehicle" in (tmp_path / "report.html").read_text()
    assert list((tmp_path / "export").glob("*.onnx"))


def test_a_guard_covers_a_black_box_and_raises_the_alarm(dense, site, tmp_path, monkeypatch):
    monkeypatch.setitem(built_in.EFFORTS, "quick", built_in.Effort(1, 4, 1, 8, 8, 12, 2, 2, 2))
    monkeypatch.setattr(Defence, "attack", _brief(Defence.attack))
    (tmp_path / "box.py").write_text(
        f"import lookdown\ninner = lookdown.load_detector({str(dense)!r})\n"
        "box = lambda: lambda batch: inner(batch)\n"
    )
    options = {"defence": "guard", "steps": 60, "stand_in": dense, "size": "35%", **SMALL}
    run = lookdown.harden(f"{tmp_path}/box.py:box", site, out=tmp_path / "out", **options)
    record = run.results["defences"]["defended"]
    assert "stealthy" in {row["attack"] for row in record["attacks"]["after"]}
    assert "transfer attack" in record["sentences"][-1]
    image = lookdown.load_data(site).scenes[0].read()
    image[:, 40:49, 40:49] = np.array([1, 0, 1])[:, None, None]
    lookdown.Patch(
        (image * 255).astype(np.uint8).transpose(1, 2, 0).copy(),
        lookdown.Patch.load(run.folder / "patches/fresh.png").placement,
    ).save(tmp_path / "a.png")
    alarms = [
        found["bbox"]
        for found in lookdown.detect(run.folder, tmp_path / "a.png")
        if found["class"] == "patch alarm"
    ]
    assert any(abs(x - 40) < 4 and abs(y - 40) < 4 for x, y, *_ in alarms)


def _brief(attack):
    return lambda defence, number, **changes: attack(defence, number, **changes | {"steps": 2})


def test_a_defended_detector_is_attacked_through_its_filter_and_can_be_audited(
    dense, site, tmp_path, monkeypatch
):
    monkeypatch.setitem(built_in.EFFORTS, "quick", TOKEN)
    run = lookdown.harden(dense, site, out=tmp_path / "out", defence="smoothing", camera="aircraft", **SMALL)
    assert run.results["patches"]["fresh"]["made_on"] == "defended"
    assert run.results["defences"]["defended"]["map_cost"] > 0
    monkeypatch.setattr(built_in, "_ENVELOPE_RANGES", [])
    audit = lookdown.audit(run.folder, site, out=tmp_path / "audit", scene_size="20px", **SMALL)
    assert all(trial["white_box"] for trial in audit.results["trials"]) and audit.verdict


def test_an_ultralytics_model_is_fine_tuned_and_a_transformer_is_pointed_to_the_guard(
    site, tmp_path, monkeypatch
):
    monkeypatch.setitem(built_in.EFFORTS, "quick", TOKEN)
    monkeypatch.setattr(Defence, "attack", _brief(Defence.attack))
    source = DIFFERENTIABLE["yolov8"](tmp_path)
    run = lookdown.harden(source, site, out=tmp_path / "out", steps=2, **SMALL)
    assert lookdown.load_detector(run.folder).key != lookdown.load_detector(source).key
    with pytest.raises(LookdownError, match="--defence guard"):
        lookdown.harden(DIFFERENTIABLE["yolos"](tmp_path), site, out=tmp_path / "other", **SMALL)
    assert not (tmp_path / "other").exists()


def test_a_stopped_hardening_resumes_to_the_same_weights(dense, site, tmp_path, monkeypatch, interrupt):
    monkeypatch.setitem(built_in.EFFORTS, "quick", TOKEN)
    monkeypatch.setattr(Defence, "attack", _brief(Defence.attack))
    lookdown.harden(dense, site, out=tmp_path / "whole", steps=8, **SMALL)
    interrupt(8)
    with pytest.raises(KeyboardInterrupt):
        lookdown.harden(dense, site, out=tmp_path / "stopped", steps=8, **SMALL)
    assert list(tmp_path.glob("stopped/steps/harden-*/checkpoint"))
    lookdown.harden(dense, site, out=tmp_path / "stopped", steps=8, **SMALL)
    assert (
        len({(tmp_path / name / "detector.safetensors").read_bytes() for name in ("whole", "stopped")}) == 1
    )


def test_a_detector_is_never_hardened_in_place(dense, site):
    with pytest.raises(LookdownError, match="would replace"):
        lookdown.harden(dense, site, out=dense, **SMALL)


def test_with_merged_classes_the_model_keeps_its_own_and_those_that_the_data_lacks(dense):
    opened, lot = lookdown.load_detector(dense), scene("a", [[0, 0, 10, 10], [20, 0, 30, 10]])
    person_car_van = Matched(opened.model, ["vehicle"], [-1, 0, 0])
    rounds = _Rounds(
        EvaluationSetup(opened, person_car_van, None, Inference(opened.device), {}, 0.5), Defence()
    )
    answers = Detections.of([[0, 0, 10, 11], [50, 0, 54, 8], [60, 0, 64, 8]], [2, 0, 0], [0.9, 0.8, 0.1])
    assert rounds._relabelled(lot, answers).truth.labels.tolist() == [2, 1, 0]
