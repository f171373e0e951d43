"""Each fault ends in one clear message, with no traceback, and finished work stays."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lookdown.cli.faults import explained
from tests.toy_detectors import write_car_park

USERS_FILE = """import sys
import numpy, torch
from tests.toy_detectors import Toy, weak_to_red
from tests.torchvision_models import tiny

def not_a_number(): return Toy(lambda x: x.mean((1, 2))[:, :2] * (torch.nan if x.requires_grad else 0))
def in_place(): return Toy(lambda x: x.mean((1, 2))[:, :2].sigmoid().mul_(0.1))
def greedy_torch(): return Toy(lambda x: torch.empty(2**60, dtype=torch.uint8))
def greedy_numpy(): return Toy(lambda x: numpy.empty(2**60, numpy.uint8))
def raises(): return Toy(lambda x: {}["anchors"])
def exits(): sys.exit(0)
def torchvision():
    model = tiny("fcos")
    model.backbone.register_forward_hook(lambda *_: 1 / 0)
    return model
"""
IN_THE_DETECTOR = {
    "not_a_number": ["not a number"],
    "in_place": ["backward pass", "inplace"],
    "greedy_torch": ["Out of memory", "--batch"],
    "greedy_numpy": ["Out of memory", "--batch"],
    "raises": ["KeyError", "mine.py, line 10"],
    "exits": ["SystemExit", "mine.py, line 11"],
    "torchvision": ["ZeroDivisionError", "mine.py, line 14"],
}
LOOKDOWN = [sys.executable, "-m", "lookdown"]


@pytest.fixture
def attack(cli, tmp_path, monkeypatch):
    """Attacks a function of the user's file, over a patch that is already there."""
    monkeypatch.chdir(tmp_path)
    write_car_park(tmp_path / "park")
    Path("mine.py").write_text(USERS_FILE)
    Path("p.png").write_text("finished work")
    flags = "--merge-classes --size 8px --steps 2 --threshold 0.5 --out p.png --overwrite"
    return lambda function: cli("attack", f"mine.py:{function}", "park", *flags.split())


@pytest.fixture
def finished_run(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored/version-1.zip", tmp_path)
    (tmp_path / "run/report.html").write_text("finished work")
    return tmp_path / "run"


def assert_says(code, error, *words, expected=2):
    assert code == expected and "Traceback" not in error and "Exception ignored" not in error, error
    assert all(word in error.partition("lookdown: ")[2] for word in words), error


@pytest.mark.parametrize("function", IN_THE_DETECTOR)
def test_a_fault_in_the_user_s_detector(attack, function):
    code, _, error = attack(function)
    assert_says(code, error, *IN_THE_DETECTOR[function])
    assert Path("p.png").read_text() == "finished work"


@pytest.mark.parametrize("words", ["could not create a primitive", "CUDA out of memory.", "std::bad_alloc"])
def test_other_libraries_words_for_no_memory(words, capsys):
    with pytest.raises(SystemExit) as stop, explained():
        raise RuntimeError(words)
    assert_says(stop.value.code, capsys.readouterr().err, "Out of memory")


def test_a_bug_keeps_its_traceback():
    with pytest.raises(RuntimeError), explained():
        raise RuntimeError("could not create a primitive descriptor for a convolution")


def test_a_training_loss_that_is_not_a_number(cli, tmp_path):
    flags = "--start", "scratch", "--rate", 1e30, "--batch", 2, "--out", tmp_path / "detector"
    code, _, error = cli("train", write_car_park(tmp_path / "park"), *flags)
    assert_says(code, error, "training loss", "--rate")
    assert not (tmp_path / "detector/detector.json").exists()


def test_a_disk_that_fills_during_a_write(attack):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        code, _, error = attack("weak_to_red")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_says(code, error, "Cannot write p.png", "Free some space")
    assert Path("p.png").read_text() == "finished work" and not list(Path().glob(".*.partial"))


def test_a_read_only_output_folder(tmp_path):
    tmp_path.chmod(0o555)
    # Root may write anywhere, until it gives that up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    ended = subprocess.run(
        [*unprivileged, *LOOKDOWN, "demo", "--out", tmp_path], capture_output=True, text=True
    )
    assert_says(ended.returncode, ended.stderr, f"Cannot write {tmp_path}", "Permission denied")


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("train park --out detector", "--start scratch"),
        ("evaluate hf:nobody/nothing park", "save_pretrained"),
        ("evaluate torchvision:ssdlite320_mobilenet_v3_large park", "--weights"),
    ],
)
def test_a_failed_download(command, fix, attack, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("urllib.request._opener", None)  # It remembers the proxy.
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", "http://{}:{}".format(*never_listening.getsockname()))
        monkeypatch.setenv("no_proxy", "")
        code, _, error = cli(*command.split())
    assert_says(code, error, fix)


def test_a_closed_pipe(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    code = "import lookdown.cli, lookdown; lookdown.inspect = lambda *_, **__: {}; lookdown.cli.main()"
    ended = subprocess.run(
        [sys.executable, "-E", "-c", code, "inspect", "data", "--json"],
        stdout=writing,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(writing)
    assert_says(ended.returncode, ended.stderr, "output was closed")


def started(*arguments):
    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )


@pytest.mark.parametrize("library", ["cyclopts.", "torch."])
def test_ctrl_c_during_an_import(library, tmp_path):
    with started("-X", "importtime", "-m", "lookdown", "demo", "--out", tmp_path) as process:
        next(line for line in process.stderr if library in line)
        process.send_signal(signal.SIGINT)
        error = process.stderr.read()
    assert_says(process.returncode, error, "stopped", expected=130)


def test_ctrl_c_while_the_report_is_drawn(finished_run):
    """In a finaliser, as matplotlib has many of, where Python would swallow a KeyboardInterrupt."""
    code = (
        "import signal, weakref, lookdown.cli, matplotlib.figure as f;"
        "f.Figure.draw = lambda *_: weakref.finalize(set(), signal.raise_signal, signal.SIGINT);"
        "lookdown.cli.main()"
    )
    with started("-c", code, "report", finished_run) as process:
        error = process.stderr.read()
    assert_says(process.returncode, error, "stopped", expected=130)
    assert (finished_run / "report.html").read_text() == "finished work"
