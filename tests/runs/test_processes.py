"""Tasks in forked processes, beside the same tasks in one."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch

import lookdown
from lookdown import LookdownError
from lookdown.runs import processes
from lookdown.runs.folder import open_run
from lookdown.runs.processes import do_all

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Tasks are forked only on Linux.")


@pytest.fixture
def run(tmp_path):
    with open_run(tmp_path / "run", {}) as opened:
        yield opened


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_independent_tasks_overlap_and_a_later_one_waits_for_them(run, tmp_path):
    def do(task):
        if task == "last":
            return sorted(file.name for file in tmp_path.glob("*.done"))
        (tmp_path / task).touch()
        wait_for(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
        (tmp_path / f"{task}.done").touch()
        return os.getpid()

    results = do_all({"a": [], "b": [], "last": ["a", "b"]}, do, run, 3, "Tasks")
    assert len({results["a"], results["b"], os.getpid()}) == 3
    assert results["last"] == ["a.done", "b.done"]


def test_a_step_that_two_tasks_need_is_done_once_and_counts_as_new(run, tmp_path):
    def work(_):
        (tmp_path / f"{os.getpid()}.worked").touch()
        time.sleep(0.2)
        return 7

    results = do_all(
        {1: [], 2: []}, lambda _: run.step("shared", "key", "Shared", work).result, run, 2, "Tasks"
    )
    assert results == {1: 7, 2: 7} and len(list(tmp_path.glob("*.worked"))) == 1
    assert [step["reused"] for step in run.steps.values()] == [False]


def test_an_error_reaches_the_caller_and_ends_the_other_tasks(run):
    def do(task):
        if task == "endless":
            signal.pause()
        raise LookdownError("No room.")

    with pytest.raises(LookdownError, match="No room"):
        do_all({"endless": [], "bad": []}, do, run, 2, "Tasks")


def test_the_work_of_a_killed_process_is_finished_by_its_parent(run, capsys):
    parent = os.getpid()

    def do(task):
        if task == "large" and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return task.upper()

    with lookdown.show_progress():
        results = do_all({"large": [], "small": []}, do, run, 2, "Tasks")
    assert (
        results == {"large": "LARGE", "small": "SMALL"} and "A process was killed" in capsys.readouterr().err
    )


_ENDLESS = """
import signal, sys
from pathlib import Path
from lookdown.runs.folder import open_run
from lookdown.runs.processes import do_all
folder = Path(sys.argv[1])
with open_run(folder / "run", {}) as run:
    do_all({"a": [], "b": []}, lambda task: ((folder / task).touch(), signal.pause()), run, 2, "Tasks")
"""


def test_killing_the_parent_ends_its_processes_and_frees_the_run_folder(tmp_path):
    with subprocess.Popen([sys.executable, "-c", _ENDLESS, tmp_path], stdout=subprocess.PIPE) as parent:
        wait_for(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
        parent.kill()
        # The pipe closes only when the last process that holds it has ended.
        assert parent.communicate(timeout=60)[0] == b""
    with open_run(tmp_path / "run", {}) as run:
        assert run.path.exists()


def test_a_study_gives_the_same_results_in_two_processes_as_in_one(
    dense, site, tmp_path, two_threads, capsys
):
    few = "max_images = { test = 5, validation = 4 }"
    (tmp_path / "s.toml").write_text(
        f'data.site = {{ path = "{site}", merge_classes = true }}\n'
        f'detectors.given = {{ data = "site", load = "{dense}", {few} }}\n'
        f'detectors.new = {{ data = "site", train = {{ start = "scratch", steps = 2 }}, {few} }}\n'
        'patches.first = { method = "robust", detector = "given", steps = 3 }\n'
        'patches.next = { method = "robust", detector = "given", steps = 3, start = "patch:first" }\n'
        'patches.other = { method = "camolo", detector = "new", steps = 2 }\n'
        'evaluations.whole = { controls = ["grey"], examples = false }\n'
        'evaluations.sample = { patches = ["first"], controls = [], max_images = 3, examples = false }\n'
    )
    with lookdown.show_progress():
        shared = lookdown.run(tmp_path / "s.toml", out=tmp_path / "shared").results
    assert "Working in 2 processes" in capsys.readouterr().err
    torch.set_num_threads(1)
    alone = lookdown.run(tmp_path / "s.toml", out=tmp_path / "alone").results
    assert shared["trials"] == alone["trials"] and shared["patches"] == alone["patches"]
    assert shared["steps"].keys() == alone["steps"].keys()
    assert not any(step["reused"] for step in shared["steps"].values())


@pytest.mark.parametrize(("limit", "allowed"), [("4000000000\n", 1), ("max\n", 2)])
def test_a_containers_memory_limits_the_processes(limit, allowed, two_threads, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(processes, "CONTAINER_MEMORY", tmp_path / "memory.max")
    assert processes.processes_allowed() == allowed
