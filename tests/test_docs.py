"""The docs' commands and examples are run as written, on miniatures and with tiny budgets."""

import re
import shlex
import shutil
import tomllib
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest

import lookdown
from docs import generate
from lookdown.options import AttackOptions, Method, Objective
from lookdown.passes.settings import TrackerSettings
from lookdown.patches.controls import noise
from lookdown.patches.placement import Placement
from lookdown.results.kinds import VerdictKind
from lookdown.scenes.desert import Site
from lookdown.scenes.opening import FORMATS
from lookdown.studies.schema import Section
from tests import miniatures
from tests.efforts import TINY, write_effort
from tests.fieldwork import flights

pytestmark = pytest.mark.usefixtures("few_paints")

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
# Its examples are those of --help. The other pages run each command.
COMMANDS = DOCS / "reference/commands.md"
EXTENDING = DOCS / "how-to/extend-lookdown.md"
PAPERS = {file.stem for file in ROOT.glob("studies/*.toml")}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lookdown ")]


@pytest.fixture(scope="module")
def belongings(tmp_path_factory, site, dense):
    """The files that the docs take a reader to have."""
    folder, pixels, desert = tmp_path_factory.mktemp("reader"), noise(8, 8, 1), Site(5)
    (folder / "my-imagery").symlink_to(site)
    (folder / "oirds").symlink_to(site)
    (folder / "studies").symlink_to(ROOT / "studies")
    # An audit refuses a YOLO with random weights. tests/cli audits a trained one.
    (folder / "best.pt").symlink_to(dense)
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
    (study,) = blocks(DOCS / "how-to/write-a-study.md", "toml")
    (folder / "study.toml").write_text(study.replace('train = { model = "dense" }', 'load = "my-detector"'))
    return folder


def with_tiny_budget(command, folder):
    """The command, with the flags that a user in a hurry would add. A later flag replaces an earlier one."""
    effort = ["--effort", write_effort(folder)]
    # As the `dense` fixture was trained, so that `train` finds its detector made.
    training = ["--steps", 2] if "--patches" in command else ["--start", "scratch", "--steps", 250]
    budgets = {
        "audit": effort,
        "demo": effort,
        "harden": [*effort, "--steps", 2],
        "attack": ["--steps", 2, "--batch", 1],
        "train": training,
    }
    if command[0] != "run":
        return [*command, *budgets.get(command[0], [])]
    # The papers' studies fix their own budgets. tests/studies runs them, shrunk, on miniatures.
    if Path(command[1]).stem in PAPERS:
        return command if "--dry-run" in command else [*command, "--dry-run"]
    return [
        *command,
        *(f"--set=patches.{name}.steps=2" for name in tomllib.loads(Path(command[1]).read_text())["patches"]),
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != COMMANDS], ids=name_of)
def test_a_page_s_commands_run(page, belongings, dense, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(dense, "my-detector")
    shutil.copytree(dense, "dense")
    made = {command[command.index("--out") + 1] for command in commands(page) if "--out" in command}
    for path in belongings.iterdir():
        if path.name not in made:
            Path(path.name).symlink_to(path)
    for command in commands(page):
        code, out, error = cli(*with_tiny_budget(command, tmp_path))
        has_a_gate = any(word.startswith("--fail-") for word in command)
        assert out and code in ((0, 1, 3) if has_a_gate else (0,)), (command, error)


def test_every_command_is_run_by_some_page():
    run = {command[0] for page in PAGES if page != COMMANDS for command in commands(page)}
    assert {command[0] for command in commands(COMMANDS)} == run


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_generated_tables_are_current(page):
    text = page.read_text()
    assert text == generate.regenerated(text), "Run: python -m docs.generate"


def test_every_generated_table_is_on_a_page():
    marked = [name for page in PAGES for name in re.findall("<!-- generated: (.+?) -->", page.read_text())]
    assert sorted(marked) == sorted(generate.TABLES)


def test_every_flag_in_the_docs_exists():
    known = set(re.findall(r"--[a-z-]+", generate.commands() + generate.attack_settings()))
    known |= {"--" + name.replace("_", "-") for name in AttackOptions.__annotations__}
    of_other_programs = {"--help", "--nproc-per-node", "--max-restarts", "--body-file"}
    for page in PAGES:
        named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", page.read_text()))
        assert named <= known | of_other_programs, page


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("reference/data.md", list(FORMATS)),
        ("how-to/write-a-study.md", get_args(Section)),
        ("reference/outputs.md", list(VerdictKind)),
        ("reference/attacks.md", [*get_args(Method), *get_args(Objective)]),
        ("how-to/test-through-a-tracker.md", list(TrackerSettings.model_fields)),
    ],
)
def test_a_written_table_is_complete(page, names):
    assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == []


def test_the_architecture_names_code_that_exists():
    steps = re.findall(r"^\d+\. `(\S+\.py)`: `([\w.]+)`", (DOCS / "architecture.md").read_text(), re.M)
    assert len(steps) >= 8
    for file, name in steps:
        module = import_module("lookdown." + file.removesuffix(".py").replace("/", "."))
        assert attrgetter(name)(module).__module__ == module.__name__


def test_the_changelog_opens_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] in (version, "Unreleased")


def test_the_python_examples_run(dense, site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my-imagery").symlink_to(site)
    Path("best.pt").symlink_to(dense)
    audit = lookdown.audit
    monkeypatch.setattr(
        lookdown, "audit", lambda *given, **options: audit(*given, **options | {"effort": TINY})
    )
    for block in (block for page in PAGES if page != EXTENDING for block in blocks(page, "python")):
        exec(block, {})
        assert capsys.readouterr().out


def test_the_example_reader_reads(tmp_path, monkeypatch):
    reader = {}
    exec(blocks(EXTENDING, "python")[0], reader)
    monkeypatch.setitem(FORMATS, "csv", SimpleNamespace(**reader))
    miniatures.write_image(tmp_path / "a.png", miniatures.scene("a"))
    (tmp_path / "boxes.csv").write_text("a.png,van,4,4,24,14\na.png,car,30,20,50,30\n")
    summary = lookdown.inspect(tmp_path)
    assert (summary["format"], summary["classes"]) == ("csv", {"car": 1, "van": 1})


def test_the_example_study_is_valid(tmp_path):
    (text,) = (block for page in PAGES for block in blocks(page, "toml"))
    (tmp_path / "study.toml").write_text(text)
    assert sum(step.startswith("Make") for step in lookdown.run(tmp_path / "study.toml", dry_run=True)) == 4


def test_the_index_lists_every_page():
    listed = {DOCS / target for target in re.findall(r"\]\(([^)#]+)", (DOCS / "README.md").read_text())}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text(errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, (target, anchor)
