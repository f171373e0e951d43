import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import lookdown
from benchmarks.start_up import HELP, MISTAKES
from lookdown.cli.dispatch import app
from lookdown.runs.folder import reserved
from tests.efforts import write_effort

pytestmark = pytest.mark.usefixtures("few_paints")


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def last_test_image(folder):
    return folder / json.loads((folder / "test.json").read_text())["images"][-1]["file_name"]


def cut_off(path):
    path.write_bytes(path.read_bytes()[:-300])


def without_resolution(folder):
    """Nor can one be estimated, since nobody knows how long a "thing" is."""
    for path in folder.glob("*.json"):
        edit(
            path,
            lambda document: [each.update(name=f"thing {each['id']}") for each in document["categories"]],
        )
        edit(path, lambda document: [image.pop("gsd") for image in document["images"]])


MERGE = ["--merge-classes"]
BAD_INPUT = {
    "missing image": (lambda f: last_test_image(f).unlink(), MERGE, ["synthetic", ".png"]),
    "cut-off image": (lambda f: cut_off(last_test_image(f)), MERGE, [".png", "cut off"]),
    "cut-off annotations": (lambda f: cut_off(f / "train.json"), MERGE, ["train.json"]),
    "malformed box": (
        lambda f: edit(f / "test.json", lambda d: d["annotations"][3].update(bbox=[1, 2])),
        MERGE,
        ["test.json", "bbox"],
    ),
    "no vehicles": (
        lambda f: edit(f / "test.json", lambda d: d["annotations"].clear()),
        MERGE,
        ["no labelled vehicles", "inspect"],
    ),
    "patch too large": (
        lambda f: None,
        [*MERGE, "--scene-size", "200px"],
        ["does not fit in", ".png", "smaller"],
    ),
    "no resolution": (
        without_resolution,
        [*MERGE, "--detector-classes", "thing", "--vehicle-size", "1.2m"],
        [".png", "--gsd"],
    ),
    "size without unit": (lambda f: None, [*MERGE, "--scene-size", "40"], ["is not a size"]),
    "other classes": (lambda f: None, ["--detector-classes", "boat"], ["boat", "--class-map"]),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_message_before_anything_is_written(case, cli, dense, site, tmp_path):
    spoil, flags, words = BAD_INPUT[case]
    folder = shutil.copytree(site, tmp_path / "site")
    spoil(folder)
    code, out, error = cli(
        "audit", dense, folder, "--out", tmp_path / "run", "--effort", write_effort(tmp_path), *flags
    )
    assert (code, out, len(error.splitlines())) == (2, "", 1)
    assert all(word in error for word in words), error
    assert not (tmp_path / "run").exists()


def test_a_folder_of_other_things_is_not_used_as_a_run_folder(cli, dense, site, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    code, _, error = cli("audit", dense, site, *MERGE, "--out", tmp_path)
    assert code == 2 and "not a lookdown run" in error
    assert (tmp_path / "report.html").read_text() == "mine"


def test_attack_then_evaluate_and_no_file_is_silently_replaced(cli, dense, site, tmp_path):
    patch, found = tmp_path / "p.png", tmp_path / "found.json"
    attack = "attack", dense, site, *MERGE, "--size", "4m", "--position", 8, 4, "--out", patch, "--steps"
    assert cli(*attack, 3)[0] == 0
    first = patch.read_bytes()
    assert Image.open(patch).size == (16, 16)
    assert "already holds this patch" in cli(*attack, 3)[2]
    code, _, error = cli(*attack, 4)
    assert code == 2 and "--overwrite" in error and patch.read_bytes() == first
    assert cli(*attack, 4, "--overwrite")[0] == 0 and patch.read_bytes() != first

    evaluate = "evaluate", dense, site, *MERGE, "--patch", patch, "--scale", 0.9, "--save-detections", found
    scores = json.loads(cli(*evaluate, "--json")[1])
    assert all(0 < scores[name] <= 1 for name in ("map", "map50", "mar", "recall"))
    assert cli(*evaluate)[0] == 2
    assert "hidden at a distance" in cli(*evaluate, "--overwrite")[1]


def test_inspect_counts_real_imagery_and_draws_a_sheet(cli, real_data, tmp_path):
    summary = json.loads(cli("inspect", real_data / "oirds", "--json")[1])
    assert [summary[key] for key in ("format", "images", "boxes", "gsd_m")] == ["coco", 893, 1769, 0.15]
    code, out, _ = cli("inspect", real_data / "aerial-cars", "--sheet", tmp_path / "sheet.png")
    assert code == 0 and "660" in out and Image.open(tmp_path / "sheet.png").width > 1000


def test_a_trained_yolo_is_audited_on_real_imagery_with_no_flag_about_classes(cli, real_data, tmp_path):
    detector, effort = real_data.parent / "models/yolo11n.pt", write_effort(tmp_path)
    code, out, error = cli(
        "audit", detector, real_data / "oirds", "--effort", effort, "--out", tmp_path / "run", "--json"
    )
    assert code == 0, error
    assert json.loads(out)["detectors"]["detector"]["clean"]["recall"] > 0.3
    assert str(real_data.parent) not in out


def test_inspect_writes_each_target_s_footprint(cli, site, tmp_path):
    code, out, _ = cli("inspect", site, "--footprints", tmp_path / "f.json", "--json")
    rows = json.loads((tmp_path / "f.json").read_text())
    assert code == 0 and len(rows) == json.loads(out)["boxes"]
    assert rows[0].keys() >= {"image", "x", "y", "length", "width", "heading_deg", "estimated"}
    assert all(row["length"] >= row["width"] > 0 and 0 <= row["heading_deg"] <= 180 for row in rows)


def test_bands_are_given_as_numbers():
    _, given, _ = app.parse_args(["inspect", "data", "--bands", "3,2,1"], exit_on_error=False)
    assert given.kwargs["pixels"] == {"bands": [3, 2, 1]}
    with pytest.raises(lookdown.LookdownError, match="--bands is bgr"):
        app.parse_args(["inspect", "data", "--bands", "bgr"], exit_on_error=False)


@pytest.mark.parametrize(("line", "word"), [*((line, "Usage") for line in HELP), *MISTAKES.items()])
def test_help_and_usage_errors_do_not_import_torch(line, word):
    command = [sys.executable, "-X", "importtime", "-m", "lookdown", *line.split()]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == (0 if line in HELP else 2)
    assert word in finished.stdout + finished.stderr
    assert "lookdown.cli" in finished.stderr and "torch" not in finished.stderr
    assert "pydantic" not in finished.stderr


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_help_opens_with_an_example_and_a_few_common_options(command, cli):
    _, text, _ = cli(command, "--help")
    example = text.partition("For example:")[2].strip().splitlines()[0]
    assert app.parse_args(shlex.split(example)[1:], exit_on_error=False)[0].__name__ == command
    if command != "report":
        first_panel = next(panel for panel in text.split("╭") if "│ --" in panel or "*  --" in panel)
        assert "Common options" in first_panel
        assert len(re.findall(r"^│ [* ]{0,3}--", first_panel, re.M)) <= 9


def test_lists_of_classes_may_be_joined_by_commas_or_repeated():
    words = "evaluate model data --classes car,van --classes bus --class-map a=car,b=van --class-map c=bus"
    _, given, _ = app.parse_args(words.split(), exit_on_error=False)
    assert given.kwargs["classes"] == {"classes": ["car", "van", "bus"]}
    assert given.kwargs["pairing"] == {"class_map": {"a": "car", "b": "van", "c": "bus"}}


@pytest.mark.parametrize("wrong", [{"threshold": 7}, {"gsd": float("nan")}, {"tile": 8}, {"gsd": 0}])
def test_the_api_and_the_command_line_hold_an_option_to_the_same_limits(wrong, cli):
    ((name, value),) = wrong.items()
    with pytest.raises(lookdown.LookdownError, match=f"--{name} is .* Give a value"):
        lookdown.evaluate("model", "data", **wrong)
    code, _, error = cli("evaluate", "model", "data", f"--{name}", value)
    assert code == 2 and f"--{name}" in error


def test_a_second_attack_on_the_same_file_is_refused(cli, dense, site, tmp_path):
    patch = tmp_path / "p.png"
    with reserved(patch):
        code, _, error = cli("attack", dense, site, *MERGE, "--size", "4m", "--steps", 1, "--out", patch)
    assert code == 2 and "Another run is using" in error and not patch.exists()
