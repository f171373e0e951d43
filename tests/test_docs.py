"""The docs' commands and examples are run as written, on miniatures and with tiny budgets."""

import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import lookdown
from lookdown.attacks.settings import PRESETS, Attack
from lookdown.cli.dispatch import app
from lookdown.detectors.models import catalogue
from lookdown.patches.controls import noise
from lookdown.patches.placement import Placement
from lookdown.scenes.desert import Site
from lookdown.scenes.opening import FORMATS
from lookdown.studies import built_in
from tests import miniatures
from tests.fieldwork import flights
from tests.foreign_models import write_ultralytics

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Their commands say how figures were measured, and the acceptance checks and benchmarks run them.
RECORDS = ("results.md", "performance.md")
PAPERS = {file.stem for file in ROOT.glob("studies/*.toml")}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lookdown ")]


@pytest.fixture(scope="module")
def belongings(tmp_path_factory, site):
    """The files that the docs take a reader to have."""
    folder, pixels, desert = tmp_path_factory.mktemp("reader"), noise(8, 8, 1), Site(5)
    (folder / "my-imagery").symlink_to(site)
    (folder / "studies").symlink_to(ROOT / "studies")
    Path(write_ultralytics("yolov8n.yaml", folder)).rename(folder / "best.pt")
    for name in ("patch.png", "patches/first.png"):
        lookdown.Patch(pixels, Placement(kind="vehicle", size="4ft")).save(folder / name)
    miniatures.write_image(folder / "theirs.jpg", miniatures.scene("theirs", size=(16, 16)))
    car = next(vehicle for vehicle in desert.vehicles if vehicle.class_name == "car")
    filmed = flights.descent(desert, car, [(pixels, "patch"), (pixels, "control")], [25, 24, 23])
    marked, control = zip(*filmed, strict=True)
    for name, shots in {"flight/patch.mp4": marked, "control-flight/control.mp4": control}.items():
        (folder / name).parent.mkdir()
        flights.write_flight(folder / name, shots, 1)
    flights.write_boxes(folder / "boxes.csv", {"patch.mp4": marked})
    # Loaded instead of trained, which would take as long as all the rest.
    (study,) = blocks(ROOT / "docs/studies.md", "toml")
    (folder / "study.toml").write_text(study.replace('train = { model = "dense" }', 'load = "my-detector"'))
    return folder


@pytest.fixture
def tiny_budgets(monkeypatch):
    for name in built_in.EFFORTS:
        monkeypatch.setitem(built_in.EFFORTS, name, built_in.Effort(1, 1, 1, 4, 2, 3, 1, 2, 1))
        monkeypatch.setitem(built_in._DEMO_TRAINING_STEPS, name, 120)
    monkeypatch.setitem(built_in._DEMO, "synthetic", {"count": 32, "side_px": 96, "gsd_m": 0.25})
    for preset in PRESETS.values():
        monkeypatch.setitem(preset, "steps", 2)
        monkeypatch.setitem(preset, "batch", 1)
    # As the `dense` fixture was trained, so that `train` finds my-detector made.
    monkeypatch.setattr(catalogue, "_SMALL_START", "scratch")
    monkeypatch.setitem(catalogue._SMALL_STEPS, "dense", 250)
    monkeypatch.setattr("lookdown.api.training.DEFAULT_STEPS", 2)

    def briefly(title, subject, effort, defence, *more, **settings):
        return built_in.hardening_study(
            title, subject, effort, defence | {"steps": 2, "attack_steps": 1}, *more, **settings
        )

    monkeypatch.setattr("lookdown.api.studying.hardening_study", briefly)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page.name not in RECORDS],
    ids=lambda page: page.name,
)
def test_a_page_s_commands_run(page, belongings, dense, tiny_budgets, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(dense, "my-detector")
    made = {command[command.index("--out") + 1] for command in commands(page) if "--out" in command}
    for path in belongings.iterdir():
        if path.name not in made:
            Path(path.name).symlink_to(path)
    for command in commands(page):
        # The papers' studies fix their own budgets. tests/studies runs them, shrunk, on miniatures.
        of_a_paper = command[0] == "run" and Path(command[1]).stem in PAPERS
        code, out, error = cli(*command, *["--dry-run"] * (of_a_paper and "--dry-run" not in command))
        assert out and code in ((0, 1, 3) if "--fail-above" in command else (0,)), (command, error)


def test_the_records_commands_parse():
    for command in (command for page in PAGES if page.name in RECORDS for command in commands(page)):
        assert app.parse_args(command, exit_on_error=False)[0].__name__ == command[0]


def test_the_python_examples_run(dense, site, tiny_budgets, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my-imagery").symlink_to(site)
    Path("my-detector").symlink_to(dense)
    for block in (block for page in PAGES if page.name != "extending.md" for block in blocks(page, "python")):
        exec(block, {})
        assert capsys.readouterr().out


def test_the_example_reader_reads(tmp_path, monkeypatch):
    reader = {}
    exec(blocks(ROOT / "docs/extending.md", "python")[0], reader)
    monkeypatch.setitem(FORMATS, "csv", SimpleNamespace(**reader))
    miniatures.write_image(tmp_path / "a.png", miniatures.scene("a"))
    (tmp_path / "boxes.csv").write_text("a.png,van,4,4,24,14\na.png,car,30,20,50,30\n")
    summary = lookdown.inspect(tmp_path)
    assert (summary["format"], summary["classes"]) == ("csv", {"car": 1, "van": 1})


def test_the_example_study_is_valid(tmp_path):
    (text,) = (block for page in PAGES for block in blocks(page, "toml"))
    (tmp_path / "study.toml").write_text(text)
    assert sum(step.startswith("Make") for step in lookdown.run(tmp_path / "study.toml", dry_run=True)) == 4


def test_every_attack_setting_is_described():
    text = (ROOT / "docs/attacks.md").read_text()
    assert {name for name in Attack.model_fields if f"`{name}`" not in text} == {"method", "seed"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text(errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, (target, anchor)
