"""What a user gets from the wheel. `acceptance/install.py` installs it."""

import re
import shlex
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

import lookdown
from lookdown.errors import import_extra, install_line

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
CALLER = """import lookdown

run = lookdown.audit("best.pt", "imagery", merge_classes=True, effort="quick")
print(run.report.name, lookdown.run("rand-small", path={"oirds": "oirds"}).folder.name)
lookdown.audit("best.pt", "imagery", merge_clases=True)  # wrong
lookdown.audit("best.pt", "imagery", effort="huge")  # wrong
lookdown.audit("best.pt", "imagery", threshold="high")  # wrong
lookdown.run("rand-small", paths={})  # wrong
lookdown.adit("best.pt", "imagery")  # wrong
run.reprot  # wrong
"""


def test_the_wheel_holds_the_whole_package_and_nothing_else(tmp_path):
    """Built from the source archive, as a release is."""
    build = [sys.executable, "-m", "hatchling", "build", "-d", tmp_path, "-t"]
    subprocess.run([*build, "sdist"], cwd=ROOT, check=True)
    (source,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(source) as archive:
        archive.extractall(tmp_path, filter="data")
    subprocess.run([*build, "wheel"], cwd=str(source).removesuffix(".tar.gz"), check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (file for file in (ROOT / "src/lookdown").rglob("*") if file.is_file() and file.suffix != ".pyc")
    assert held == {file.relative_to(ROOT / "src").as_posix() for file in files}
    assert held > {f"lookdown/{n}" for n in ("py.typed", "papers/rand.toml", "reports/templates/page.html")}


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev"}))
def test_an_install_line_names_the_extra_s_own_requirements(extra):
    assert sorted(shlex.split(install_line(extra))[4:]) == sorted(EXTRAS[extra])


def test_a_missing_extra_and_a_broken_one(tmp_path, monkeypatch):
    with pytest.raises(lookdown.LookdownError, match=r'needs absent_module, .* -m pip install "onnxruntime'):
        import_extra("absent_module", "onnx")
    (tmp_path / "broken_module.py").write_text("raise ImportError('libGL.so.1: no such file')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(lookdown.LookdownError, match="cannot be loaded: libGL"):
        import_extra("broken_module", "field")


def test_a_paper_s_study_runs_by_name_and_can_be_copied(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Make" in cli("run", "rand-small", "--dry-run")[1]
    code, _, error = cli("run", "rand-small")
    assert code == 2 and "--path oirds=FOLDER" in error and "papers" not in error
    assert "rand-small" in cli("run", "rand-smal")[2]
    assert cli("run", "rand-small", "--copy-to", "mine.toml")[0] == 0
    assert "at data/oirds" in cli("run", "mine.toml")[2]
    assert cli("run", "camolo", "--copy-to", "mine.toml")[0] == 2
    assert Path("mine.toml").read_bytes() == (ROOT / "studies/rand-small.toml").read_bytes()
    assert [file.name for file in tmp_path.iterdir()] == ["mine.toml"]


def test_a_type_checker_catches_a_caller_s_slips(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    # Only lookdown is followed, as reading torch's types takes a minute.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\n"
        "[mypy-numpy.*]\nfollow_imports_for_stubs = True\n"
        "[mypy-lookdown,lookdown.api.*,lookdown.options,lookdown.studies.effort]\n"
        "follow_imports = silent\n"
    )
    said = subprocess.run(
        [sys.executable, "-m", "mypy", "caller.py"], cwd=tmp_path, capture_output=True, text=True
    )
    flagged = {int(number) for number in re.findall(r"caller.py:(\d+): error", said.stdout)}
    assert flagged == {n for n, line in enumerate(CALLER.splitlines(), 1) if "# wrong" in line}, said.stdout


def test_every_public_name_loads():
    assert all(callable(getattr(lookdown, name)) for name in dir(lookdown)) and "audit" in dir(lookdown)
