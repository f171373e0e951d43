"""Real torchrun jobs of two gloo processes, beside the same calls in one."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import lookdown
from lookdown.detectors.storage import WEIGHTS, read_weights
from lookdown.runs import workers
from tests.runs import job

ROOT = job.__file__.rsplit("tests", 1)[0]


def torchrun(*arguments, restarts=0):
    launch = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc-per-node=2",
        f"--max-restarts={restarts}",
    ]
    command = [sys.executable, *launch, "-m", *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def both(tmp_path_factory, dense, lite, site):
    alone, shared = (tmp_path_factory.mktemp(name) for name in ("alone", "shared"))
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("lookdown.attacks.victim.fast_at_bfloat16", lambda device: False)
        job.work(dense, lite, site, alone)
    return alone, shared, torchrun("tests.runs.job", dense, lite, site, shared, restarts=1)


def test_evaluation_is_exactly_one_processs_and_is_shared(both):
    alone, shared, _ = both
    for name in ("scores.json", "detections.json"):
        assert (alone / name).read_bytes() == (shared / name).read_bytes()
    (everything,), halves = (json.loads((each / "seen.json").read_text()) for each in (alone, shared))
    assert sum(halves) == everything and min(halves) > everything / 4


@pytest.mark.parametrize("name", job.ATTACKS)
def test_an_attack_matches_within_rounding(both, name):
    alone, shared = (lookdown.Patch.load(folder / f"{name}.png") for folder in both[:2])
    assert (abs(alone.pixels.astype(int) - shared.pixels) > 1).mean() < 0.01
    curves = ([point["total"] for point in each.recipe["curve"]] for each in (alone, shared))
    assert np.allclose(*curves, rtol=2e-3)
    assert alone.recipe["before"] != alone.recipe["after"]


def test_a_killed_worker_resumes(both):
    assert (both[1] / "killed").exists() and "Resuming at step 3 of 6" in both[2].stderr


def test_training_leaves_every_worker_with_the_same_weights_and_learns(both):
    curves = [
        json.loads((each / "trained/detector.json").read_text())["training"]["curve"] for each in both[:2]
    ]
    assert curves[1][-1]["loss"] == pytest.approx(curves[0][-1]["loss"], rel=0.15)
    first, second = json.loads((both[1] / "weights.json").read_text())
    assert first == second
    assert all(torch.isfinite(each).all() for each in read_weights(both[1] / "trained" / WEIGHTS).values())


def test_a_study_runs_from_the_command_line_and_speaks_once(dense, site, tmp_path):
    (tmp_path / "s.toml").write_text(
        f'data.site = {{ path = "{site}", merge_classes = true }}\n'
        f'detectors.dense = {{ data = "site", load = "{dense}" }}\n'
        'patches.p = { method = "stealthy", detector = "dense", steps = 4 }\n'
        'evaluations.main = { controls = ["grey"] }\n'
    )
    done = torchrun("lookdown", "run", tmp_path / "s.toml", "--out", tmp_path / "run", "--json")
    assert json.loads(done.stdout) == lookdown.report(tmp_path / "run").results
    assert done.stderr.count("Expect about") == 1


@pytest.mark.parametrize(
    ("has_nccl", "gpus", "backend"), [(True, 2, "cpu:gloo,cuda:nccl"), (False, 2, "gloo"), (True, 1, "gloo")]
)
def test_nccl_is_asked_for_only_where_it_can_work(has_nccl, gpus, backend, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    assert workers._backend(gpus) == backend
