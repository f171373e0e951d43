"""Opening a file or a folder runs none of its code. Here that code only makes an empty marker file."""

import json
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch
from torch import nn

from lookdown import LookdownError
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.opening import open_defence_of, open_detector
from tests.detectors.stand_ins import CPU
from tests.foreign_models import CLASSES, DIFFERENTIABLE


class MakesMarker:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "marker"


def write_detector_file(file, marker):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        f"open({str(marker)!r}, 'w').close()\n"
        "def make():\n    return lambda images: [{'boxes': [], 'labels': [], 'scores': []} for _ in images]\n"
    )
    return f"{file}:make"


def write_defence_of(folder, source, **base):
    folder.mkdir(parents=True, exist_ok=True)
    base = {"source": source, "inside": True, "weights": None, "key": None, "classes": None} | base
    defended = {"base": base, "tuned_key": None, "filter": "smoothing", "settings": {}}
    card = {"format_version": 1, "architecture": {"model": None}, "threshold": 0.5, "defended": defended}
    (folder / "detector.json").write_text(json.dumps(card))


@pytest.mark.parametrize("way", ["inside", "outside", "nested"])
def test_a_folder_that_names_a_python_file_needs_trust(way, tmp_path, marker):
    folder = tmp_path / "detector"
    source = write_detector_file(folder / "base" / "x.py", marker)
    if way == "nested":
        write_defence_of(folder / "base", "x.py:make")
        write_defence_of(folder, "base")
    else:
        write_defence_of(folder, "base/x.py:make" if way == "inside" else source, inside=way == "inside")
    with pytest.raises(LookdownError, match=r"x\.py.*--trust-code"):
        open_detector(folder, CPU)
    assert not marker.exists()
    open_detector(folder, CPU, trust_code=True)
    assert marker.exists()


def test_a_folder_that_names_itself_is_refused(tmp_path):
    write_defence_of(tmp_path, ".")
    with pytest.raises(LookdownError, match="names itself"):
        open_detector(tmp_path, CPU)


def test_typing_a_function_is_consent_to_that_one_only(tmp_path, marker):
    typed = open_detector(write_detector_file(tmp_path / "mine.py", tmp_path / "mine-ran"), CPU)
    save_defended(tmp_path / "ours", typed, filter=Smoothing(), threshold=0.2)
    defended = open_defence_of(typed, tmp_path / "ours")
    save_defended(tmp_path / "twice", defended, filter=Smoothing(), threshold=0.2)
    assert open_defence_of(defended, tmp_path / "twice").base.base.fingerprint == typed.fingerprint
    write_defence_of(
        tmp_path / "theirs", write_detector_file(tmp_path / "b" / "mine.py", marker), inside=False
    )
    with pytest.raises(LookdownError, match="--trust-code"):
        open_defence_of(typed, tmp_path / "theirs")
    assert not marker.exists()


def test_a_shared_folder_holds_only_the_name_of_its_python_file(tmp_path, marker, monkeypatch):
    file = tmp_path / "secret client" / "mine.py"
    base = open_detector(write_detector_file(file, marker), CPU)
    save_defended(tmp_path / "out", base, filter=Smoothing(), threshold=0.2)
    assert [each.name for each in (tmp_path / "out").rglob("*")] == ["detector.json"]
    assert "secret" not in (tmp_path / "out" / "detector.json").read_text()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another computer"))
    with pytest.raises(LookdownError, match=r"mine\.py does not exist"):
        open_detector(tmp_path / "out", CPU, trust_code=True)
    shutil.copytree(file.parent, tmp_path / "out" / "base")
    assert open_detector(tmp_path / "out", CPU, trust_code=True).base.fingerprint == base.fingerprint


@pytest.mark.parametrize("through_a_folder", [False, True])
def test_a_checkpoints_pickle_runs_only_with_trust(through_a_folder, tmp_path, marker):
    path = Path(DIFFERENTIABLE["yolov8"](tmp_path))
    torch.save(torch.load(path, weights_only=False) | {"extra": MakesMarker(marker)}, path)
    write_defence_of(tmp_path, path.name)
    source = tmp_path if through_a_folder else path
    with pytest.raises(LookdownError, match=r"yolov8n\.pt.*--trust-code"):
        open_detector(source, CPU)
    assert not marker.exists()
    assert open_detector(source, CPU, trust_code=True).model.classes == CLASSES and marker.exists()


def test_a_custom_layer_is_named_and_opens_with_trust(tmp_path, monkeypatch):
    module = ModuleType("my_layers")
    module.Gate = type("Gate", (nn.SiLU,), {"__module__": "my_layers"})
    monkeypatch.setitem(sys.modules, "my_layers", module)
    path = DIFFERENTIABLE["yolov8"](tmp_path)
    checkpoint = torch.load(path, weights_only=False)
    checkpoint["model"].model[0].act = module.Gate()
    torch.save(checkpoint, path)
    allowed = set(torch.serialization.get_safe_globals())
    with pytest.raises(LookdownError, match=r"asks for my_layers\.Gate, which.*--trust-code"):
        open_detector(path, CPU)
    assert open_detector(path, CPU, trust_code=True).model.classes == CLASSES
    assert set(torch.serialization.get_safe_globals()) == allowed


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("name", ["weights.pt", "weights.pth", "weights.pt:end-to-end"])
@pytest.mark.parametrize("note", ["", "ultralytics.nn.tasks"])
def test_no_other_pickle_runs(name, note, zipped, tmp_path, marker):
    file = tmp_path / name.partition(":")[0]
    torch.save({"note": note, "model": MakesMarker(marker)}, file, _use_new_zipfile_serialization=zipped)
    with pytest.raises(LookdownError, match=file.name):
        open_detector(str(tmp_path / name), CPU)
    assert not marker.exists()


def test_a_hugging_face_folders_code_and_pickles_do_not_run(tmp_path, marker):
    source = DIFFERENTIABLE["yolos"](tmp_path)
    folder = Path(source.removeprefix("hf:"))
    write_detector_file(folder / "own.py", marker)
    torch.save(MakesMarker(marker), folder / "pytorch_model.bin")
    own = dict.fromkeys(["AutoConfig", "AutoModelForObjectDetection", "AutoImageProcessor"], "own.make")
    for file in (folder / "config.json", folder / "preprocessor_config.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": own}))
    base = open_detector(source, CPU)
    save_defended(tmp_path / "smoothed", base, filter=Smoothing(), threshold=0.2)
    key = base.key
    shutil.rmtree(folder)
    assert open_detector(tmp_path / "smoothed", CPU).base.key == key
    assert not marker.exists()
