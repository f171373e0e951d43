import json

import numpy as np
import pytest
import torch

import lookdown
from lookdown.detectors.inference import View
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import control, solid
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import STAGES, Conditions
from lookdown.scenes.desert import desert_dataset

ROOF = Placement(kind="vehicle", size="1.22m")
SCENES = desert_dataset(12, side_px=96, gsd_m=0.25).scenes


def painted(treatment, *scenes):
    images = torch.from_numpy(np.stack([each.read() for each in scenes]))
    return treatment.paint(images, [View(each, each.window, True) for each in scenes])


def test_treatments_and_stages_share_their_draws_whatever_the_batch():
    red, conditions = solid("red", ROOF), Conditions()
    angles = [
        Treatment(red, 1, conditions.but(stage=stage)).poses(SCENES[0]).angles.tolist() for stage in STAGES
    ]
    assert angles == [angles[0]] * 4
    assert Treatment(red, 1, conditions, seed=1).poses(SCENES[0]).angles.tolist() != angles[0]
    treatment = Treatment(red, 1, conditions)
    alone, clean = painted(treatment, SCENES[1])[0], painted(treatment.unpatched, SCENES[1])[0]
    assert (painted(treatment, *SCENES[:2])[1] - alone).abs().mean() < 1e-4
    assert 0.3 < (alone == clean).float().mean() < 1
    assert not torch.equal(clean, torch.from_numpy(SCENES[1].read()))


def test_each_stage_changes_the_picture():
    stages = [painted(Treatment(solid("magenta", ROOF), 1, Conditions(stage=s)), SCENES[0]) for s in STAGES]
    assert all((stages[n] - stages[n + 1]).abs().max() > 0.02 for n in range(3))


def test_a_matched_cover_vanishes_on_the_ground_where_a_tarp_and_a_decoy_show():
    beside, lit = Placement(kind="ground", size="2m"), Conditions(stage="light")
    plain = painted(Treatment(), *SCENES)
    seen = {
        name: (painted(Treatment(control(name, beside, SCENES, 0), 1, lit), *SCENES) - plain).abs().sum()
        for name in ("ground", "tarp", "decoy")
    }
    assert seen["ground"] < 0.6 * seen["decoy"] and seen["ground"] < 0.35 * seen["tarp"]


def test_robust_optimises_through_the_camera(dense, site, tmp_path, cli):
    shared, patch = (dense, site, "--merge-classes", "--gsd", 0.25), tmp_path / "p.png"
    assert (
        cli("attack", *shared, "--method", "robust", "--size", "1.5m", "--steps", 80, "--out", patch)[0] == 0
    )

    def lost(*more):
        return json.loads(
            cli("evaluate", *shared, "--patch", patch, "--camera", "aircraft", "--json", *more)[1]
        )

    trained = lost()
    assert trained["lost"] > lost("--control", "random")["lost"] + 0.1
    assert trained["view"]["patch_px"] == [6, 6]
    assert lost("--altitude", "0.5m/px")["view"]["patch_px"] == [3, 3]


def test_saved_detections_are_in_the_data_s_own_pixels(dense, site, tmp_path):
    def boxes(name, **view):
        lookdown.evaluate(dense, site, merge_classes=True, save_detections=tmp_path / name, **view)
        found = [d for d in json.loads((tmp_path / name).read_text()) if d["score"] > 0.3]
        return np.array([[1000 * d["image_id"], *d["bbox"]] for d in found])

    near, far = boxes("near.json"), boxes("far.json", camera="aircraft", altitude="1.15x")
    assert np.median(abs(near[:, None] - far).max(2).min(1)) < 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--camera", "drone-4k", "--altitude", "400ft", "--gsd", 0.25], "cannot be made finer"),
        (["--altitude", "400ft"], "--altitude needs --camera"),
        (["--camera", "dron-4k"], "Did you mean drone-4k"),
        (["--camera", "phone", "--altitude", "high"], "--altitude: 'high' is not a range"),
        (["--camera", "phone", "--medium", "silk"], "neither a medium"),
        (["--camera", "missing.toml"], "Cannot read the camera"),
    ],
)
def test_a_view_that_cannot_be_simulated_is_refused(dense, site, cli, flags, message):
    code, _, error = cli("evaluate", dense, site, "--merge-classes", *flags)
    assert code == 2 and message in error
