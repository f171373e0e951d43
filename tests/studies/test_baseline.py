import json
import shutil

import pytest
from markdown_it import MarkdownIt

import lookdown
from lookdown import LookdownError
from lookdown.studies.comparison_steps import comparison_figures
from tests import graded_toys as toys
from tests.efforts import tiny, write_effort

pytestmark = pytest.mark.usefixtures("few_paints")

HOSTILE = "<img src=x> *a* _b_ [c](d) `e` | ~~f~~ &amp; $g$ \\ @team #12 :+1: www.example.org\n# h"


@pytest.fixture(scope="module")
def car_park(tmp_path_factory):
    return toys.write_graded_car_park(tmp_path_factory.mktemp("car-park"))


@pytest.fixture(scope="module")
def improved(car_park, tmp_path_factory):
    out = tmp_path_factory.mktemp("improved")
    return lookdown.audit(
        toys.strong(), car_park, out=out, baseline=toys.weak(), fail_if_worse=0, **toys.OPTIONS
    )


def test_a_stronger_detector_is_better(improved):
    (rung,) = improved.comparison["rungs"]
    assert improved.comparison["kind"] == "better" and rung["difference"]["low"] > 0.8
    assert [each["difference"]["value"] for each in improved.comparison["clean"]] == [0, 0, 0]
    assert [gate["outcome"] for gate in improved.gates] == ["passed"] and improved.exit_code == 0
    page = improved.report.read_text()
    assert page.index("Better than the baseline") < page.index('id="verdict"')


def test_the_baseline_is_given_only_the_ladder(improved):
    made = [
        step["title"] for step in improved.results["steps"].values() if step["title"].startswith("Making")
    ]
    assert made.count("Making roof") == 2 and len(made) == len(improved.results["patches"]) + 1


def test_a_luckier_attack_on_one_side_is_no_change(car_park, tmp_path):
    sides = [toys.attacked_half_weak(car_park, tmp_path, 0, attack_seed) for attack_seed in (0, 1)]
    assert sides[0].prints["roof"].key != sides[1].prints["roof"].key
    for baseline in (sides[1], sides[1]._replace(runner=None)):
        (rung,) = comparison_figures(sides[0], baseline).rungs
        assert (rung.difference.low, rung.difference.high) == (0, 0)
        assert rung.detector.value <= min(side.figures.rungs[0].recall[0] for side in sides) < 1


def test_a_regression_against_an_earlier_run_fails_the_build_and_says_why(improved, car_park, tmp_path, cli):
    earlier = shutil.copytree(improved.folder, tmp_path / "earlier", ignore=shutil.ignore_patterns("steps"))
    (tmp_path / "model.py").write_text("from tests.graded_toys import short_sighted\n")
    sizes = ["--scene-size", "8px", "--vehicle-size", "14px", "--print-size", "14px"]
    code, out, _ = cli(
        "audit", f"{tmp_path}/model.py:short_sighted", car_park, *sizes, "--threshold", 0.5, "--no-tuned",
        "--effort", write_effort(tmp_path, toys.OPTIONS["effort"]), "--out", tmp_path / "run",
        "--baseline", earlier, "--fail-if-worse", 5, "--fail-above", 30,
    )  # fmt: skip
    lines = out.splitlines()
    assert code == 1 and lines[0].startswith("Worse than the baseline")
    assert lines[-1].startswith("Failed: --fail-if-worse 5.") and "points over the limit" in lines[-1]
    run = lookdown.report(tmp_path / "run")
    # It loses almost none of the targets that it finds, which is no merit when it finds half.
    assert run.verdict["lost_through_camera"] < 0.15 and run.comparison["from_earlier_run"]
    assert run.gates[0]["measured"] == 100 * run.verdict["lost_through_camera"]
    assert run.results["invocation"]["audit_flags"].keys() & {"--baseline", "--fail-above"} == {
        "--fail-above"
    }
    summary = (run.folder / "summary.md").read_text()
    assert "**Failed:** `--fail-if-worse 5`" in summary and str(tmp_path) not in summary


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"seed": 3}, "seed: it has 0; this audit has 3"),
        ({"print_size": "12px"}, "print sizes: it has 14px; this audit has 12px"),
        ({"medium": "fabric"}, "on matte; this audit has .* on fabric"),
        ({"effort": tiny(search_steps=12, test_images=20)}, "it has 24 images .* this audit has 20 images"),
        ({"effort": tiny(search_steps=2, test_images=24)}, "effort: it has 12 steps.* has 2 steps"),
    ],
)
def test_an_earlier_run_that_differs_is_refused_before_any_work(improved, car_park, tmp_path, changes, said):
    with pytest.raises(LookdownError, match=said) as refusal:
        lookdown.audit(
            toys.weak(), car_park, out=tmp_path / "run", baseline=improved, **toys.OPTIONS | changes
        )
    assert len(str(refusal.value).splitlines()) == 3 and "the earlier detector itself" in str(refusal.value)
    assert not (tmp_path / "run").exists()


def test_requests_that_make_no_sense_are_refused(improved, car_park, tmp_path):
    def refused(said, data=car_park, **options):
        with pytest.raises(LookdownError, match=said):
            lookdown.audit(toys.weak(), data, **{"out": tmp_path / "run", **toys.OPTIONS, **options})

    refused("--fail-if-worse needs --baseline", fail_if_worse=5)
    refused("--fail-above is 120", fail_above=120)
    refused("keeps its own threshold", baseline=improved.folder, baseline_threshold=0.2)
    refused("also this audit's run folder", baseline=improved.folder, out=improved.folder)
    refused(
        "needs labelled data", shutil.copytree(car_park / "images", tmp_path / "bare"), baseline=toys.weak()
    )
    refused("finds 0 of the", baseline=toys.strong(), baseline_threshold=0.99)
    earlier = shutil.copytree(improved.folder, tmp_path / "earlier", ignore=shutil.ignore_patterns("steps"))
    (earlier / "comparable.json").write_text('{"format_version": 1}')
    refused("comparable.json is damaged", baseline=earlier)
    (earlier / "comparable.json").unlink()
    refused("a run folder with no comparable.json", baseline=earlier)
    # With a detector's card it is what `harden` makes, and is opened as a detector.
    (earlier / "detector.json").write_text("{}")
    refused("detector.json", baseline=earlier)


def test_users_text_stays_text_in_the_summary_and_the_page(improved, tmp_path):
    folder = shutil.copytree(improved.folder, tmp_path / "copy")
    results = json.loads((folder / "results.json").read_text())
    results["title"] = results["comparison"]["headline"] = results["gates"][0]["sentence"] = HOSTILE
    results["data"]["data"]["noun"] = [HOSTILE, HOSTILE]
    (folder / "results.json").write_text(json.dumps(results))
    (folder / "summary.md").unlink()
    assert "<img src=x>" not in lookdown.report(folder).report.read_text()
    summary = (folder / "summary.md").read_text()
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(summary)
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} <= {"text", "strong_open", "strong_close", "code_inline"}
    shown = [token.content.replace("\u2060", "") for token in inline]
    assert sum(HOSTILE.replace("\n", " ") in text for text in shown) >= 4
    assert not any(link in summary for link in ("@team", "#12", ":+1:", "www.example"))
