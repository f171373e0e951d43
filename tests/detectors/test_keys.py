"""A detector's key changes with all that decides its answers, and with nothing else."""

import importlib
import json
import socket
import sys
from pathlib import Path

import pytest
import torch

import lookdown
from lookdown.detectors.opening import open_detector
from tests.detectors.stand_ins import CPU, stored_model
from tests.foreign_models import DIFFERENTIABLE

DETECTOR = """
import importlib, json, os, socket, subprocess, sys
from pathlib import Path
HERE = Path(__file__).parent
{at_start}

def score(image):
    if image.min() < 0.99:
        return 0.5
    {on_white}

def make():
    return lambda images: [{{"boxes": [[0, 0, 9, 9]], "labels": [0], "scores": [score(i)]}} for i in images]
"""
WHITE = [torch.ones(3, 16, 16)]
"""Only this takes the detector's second branch, as only a patched picture sets off a defence."""


@pytest.fixture(autouse=True)
def imports_kept(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("key_")]:
        del sys.modules[name]


def write_detector(folder, on_white, at_start=""):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(DETECTOR.format(at_start=at_start, on_white=on_white))
    return f"{folder / 'mine.py'}:make"


def write_score(folder, score):
    (folder / "key_package").mkdir(parents=True, exist_ok=True)
    if not (folder / "key_setting.py").exists():
        (folder / "key_setting.py").write_text("import os; SCORE = float(os.environ['KEY_SCORE'])")
    (folder / "key_helper.py").write_text(f"SCORE = {score}")
    (folder / "key_package" / "__init__.py").write_text("from .inner import SCORE")
    (folder / "key_package" / "inner.py").write_text(f"SCORE = {score}")
    (folder / "key_package" / "score.json").write_text(json.dumps(score))


def key_and_score(source):
    opened = open_detector(source, CPU)
    return opened.key, round(float(opened(WHITE)[0].scores[0]), 3)


KNOWABLE = {
    "import": ("return key_helper.SCORE", "import key_helper"),
    "lazy import": ("import key_helper; return key_helper.SCORE", ""),
    "lazy package": ("from key_package import SCORE; return SCORE", ""),
    "import by name": ("return importlib.import_module('key_helper').SCORE", ""),
    "computed import": (
        "return helper.SCORE",
        "helper = importlib.import_module('_'.join(['key', 'helper']))",
    ),
    "lazy file": ("return json.loads((HERE / 'key_package' / 'score.json').read_text())", ""),
    "computed file": ("return SCORE", "SCORE = json.loads(next(HERE.glob('key_p*/*.json')).read_text())"),
    "environment at import": ("return key_setting.SCORE", "import key_setting"),
    "environment": ("return float(os.environ['KEY_SCORE'])", ""),
}


@pytest.mark.parametrize("way", KNOWABLE)
def test_an_edit_gives_a_new_key_and_new_answers_and_no_edit_does_not(way, tmp_path, monkeypatch):
    source, seen = write_detector(tmp_path, *KNOWABLE[way]), []
    for score in (0.1, 0.1, 0.2):
        if not seen or score != seen[-1][1]:
            write_score(tmp_path, score)
            monkeypatch.setenv("KEY_SCORE", str(score))
        seen.append(key_and_score(source))
    assert seen[0] == seen[1]
    assert seen[2][0] != seen[0][0] and [score for _, score in seen] == [0.1, 0.1, 0.2]


def test_its_own_log_and_unrelated_files_leave_the_key_alone(tmp_path):
    source = write_detector(tmp_path, "return 1", "print('started', file=open(HERE / 'calls.log', 'a'))")
    first = key_and_score(source)
    (tmp_path / "notes.py").write_text("")
    assert key_and_score(source) == first


def test_a_file_that_it_was_only_later_seen_to_read_stops_reuse(tmp_path):
    write_score(tmp_path, 0.1)
    source = write_detector(tmp_path, "return json.loads(next(HERE.glob('key_p*/*.json')).read_text())")
    first, _ = key_and_score(source)
    again = open_detector(source, CPU)
    assert again.key != first and "chooses what to read" in again.why_not_reusable


def test_a_service_or_another_program_stops_reuse(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ways = {
            "talks to a service": f"socket.create_connection({server.getsockname()}).close()",
            "runs another program": "subprocess.run([sys.executable, '-S', '-c', ''])",
        }
        for reason, code in ways.items():
            source = write_detector(tmp_path, "return 1", code)
            first, second = open_detector(source, CPU), open_detector(source, CPU)
            assert first.key != second.key and reason in first.why_not_reusable


def test_a_module_that_the_caller_holds_stops_reuse(tmp_path):
    write_score(tmp_path, 0.1)
    sys.path.append(str(tmp_path))
    helper = importlib.import_module("key_helper")
    source = write_detector(tmp_path, *KNOWABLE["import"])
    first, _ = key_and_score(source)
    helper.SCORE = 0.2
    second, score = key_and_score(source)
    assert second != first and score == 0.2


def test_an_object_is_never_reused_even_once_it_is_open():
    opened = lookdown.load_detector(lambda images: [])
    assert opened.key == opened.key != open_detector(opened, CPU).key
    assert "Python object" in opened.why_not_reusable


def test_two_detectors_keep_their_own_modules_of_one_name(tmp_path):
    opened = []
    for name, score in [("a", 0.1), ("b", 0.2)]:
        write_score(tmp_path / name, score)
        opened.append(open_detector(write_detector(tmp_path / name, *KNOWABLE["lazy import"]), CPU))
    scores = [float(each(WHITE)[0].scores[0]) for each in opened * 2]
    assert scores == pytest.approx([0.1, 0.2, 0.1, 0.2])


def test_another_version_of_a_library_gives_a_new_key(tmp_path, monkeypatch):
    folder = stored_model(tmp_path)
    before = open_detector(folder, CPU)
    assert before.key == open_detector(folder, CPU).key
    monkeypatch.setattr(torch, "__version__", "99.0.0")
    after = open_detector(folder, CPU)
    assert after.key != before.key and after.fingerprint == before.fingerprint


def test_a_hugging_face_processors_settings_are_keyed(tmp_path):
    source = DIFFERENTIABLE["yolos"](tmp_path)
    before = open_detector(source, CPU).key
    file = Path(source.removeprefix("hf:")) / "preprocessor_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"do_normalize": False}))
    assert open_detector(source, CPU).key != before
