"""The replay of Du et al.'s flight runs, on a miniature."""

import lookdown


def test_every_design_is_scored_pasted_and_through_the_camera(dense, site, tmp_path):
    small = {
        "detectors.yolo.load": str(dense),
        "detectors.yolo.max_images": {"train": 4, "validation": 4, "test": 4},
        "patches.du.steps": 1,
        "sections": ["outcomes"],
    }
    run = lookdown.run("du", out=tmp_path / "run", path={"oirds": site}, set=small)
    trials = run.results["trials"]
    assert [trial["patch"] for trial in trials] == ["roof", "roof-10px", "strips"] * 2
    assert all(0 <= trial["scores"]["patch"]["score_left"] < 1.5 for trial in trials)
    strips = lookdown.Patch.load(run.folder / "patches/strips.png")
    assert strips.placement.kind == "strips" and len(strips.pixels) >= 3
