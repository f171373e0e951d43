import re
import shlex
from pathlib import Path

import pytest

import lookdown
from lookdown.attacks.settings import Attack
from lookdown.cli.app import app
from lookdown.studies import built_in

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [b for page in PAGES for b in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]


def test_every_command_in_the_docs_parses():
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lookdown ")]
    assert len(commands) > 10
    for command in commands:
        assert app.parse_args(command, exit_on_error=False)[0].__name__ == command[0]


def test_the_python_examples_run(dense, site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(built_in.EFFORTS, "quick", built_in.Effort(2, 2, 1, 8, 2, 4, 2, 2, 1))
    Path("my-imagery").symlink_to(site)
    Path("my-detector").symlink_to(dense)
    for block in blocks("python"):
        exec(block, {})
        assert capsys.readouterr().out


def test_the_example_study_is_valid(tmp_path):
    (text,) = blocks("toml")
    (tmp_path / "study.toml").write_text(text)
    assert sum(step.startswith("Make") for step in lookdown.run(tmp_path / "study.toml", dry_run=True)) == 4


def test_every_attack_setting_is_described():
    text = (ROOT / "docs/attacks.md").read_text()
    assert {name for name in Attack.model_fields if f"`{name}`" not in text} == {"method", "seed"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, (target, anchor)
