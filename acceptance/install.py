"""Installing as a user does, into a new environment outside the checkout, and doing the main job there."""

import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

from acceptance.harness import MERGED, ROOT, trained_on_oirds

# For each extra: a file that calls for it, and a command that reads the file.
_NEED_AN_EXTRA = {
    "ultralytics": ("best.pt", "detect best.pt picture.png"),
    "onnxruntime": ("model.onnx", "detect model.onnx picture.png"),
    "transformers": ("model/config.json", "detect hf:model picture.png"),
    "av": ("flight.mp4", "field detector flight.mp4 --size 4ft"),
    "pillow-heif": ("photo.heic", "field detector photo.heic --size 4ft"),
    "onnx": ("unused", "harden detector data --merge-classes --export --out hardened"),
}


class User:
    """Works in `home`, and sees nothing of the checkout."""

    def __init__(self, home):
        self.home, self.bin = home, home / "venv" / "bin"

    def run(self, program, *arguments, check=True):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [self.bin / program, *map(str, arguments)]
        finished = subprocess.run(command, cwd=self.home, env=environment, capture_output=True, text=True)
        if check and finished.returncode:
            sys.exit(f"{program} {arguments} failed:\n{finished.stderr}")
        return finished

    def verdict(self, ledger, command, *arguments):
        started = time.perf_counter()
        results = json.loads(self.run("lookdown", command, *arguments, "--json").stdout)
        ledger.note(f"{command}, s", round(time.perf_counter() - started))
        ledger.note("its verdict", results["verdict"]["headline"])
        report = self.home / f"lookdown-{command}" / "report.html"
        ledger.check("pictures in its report", report.read_text().count("data:image/"), ">", 0)


@contextmanager
def installed(ledger, requirement):
    with tempfile.TemporaryDirectory(prefix="lookdown-user-") as home:
        user, started = User(Path(home)), time.perf_counter()
        subprocess.run([sys.executable, "-m", "venv", user.bin.parent], check=True)
        user.run("pip", "install", requirement)
        ledger.note("install, s", round(time.perf_counter() - started))
        yield user


def wheel_in(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def papers(ledger, user):
    names = [file.stem for file in ROOT.glob("studies/*.toml")]
    listed = sum(bool(user.run("lookdown", "run", name, "--dry-run").stdout) for name in names)
    ledger.check("the papers' studies that open by name", listed, ">=", max(len(names), 1))
    ledger.note("without its data", user.run("lookdown", "run", "rand-small", check=False).stderr.strip())


def missing_extras(ledger, user):
    (user.home / "detector").symlink_to(trained_on_oirds())
    (user.home / "data").symlink_to(MERGED[0])
    user.run("python", "-c", "from PIL import Image; Image.new('RGB', (64, 64)).save('picture.png')")
    lines = {}
    for package, (file, command) in _NEED_AN_EXTRA.items():
        (user.home / file).parent.mkdir(exist_ok=True)
        # Enough of an Ultralytics checkpoint to be told from a state dict. The other files are never read.
        with zipfile.ZipFile(user.home / file, "w") as archive:
            archive.writestr("best/data.pkl", "ultralytics.nn.tasks")
        said = user.run("lookdown", *command.split(), check=False).stderr
        lines[package] = said.partition("Run: ")[2].strip() if f'"{package}' in said else None
        ledger.note(package, lines[package] or said)
    ledger.check("missing extras that print their line", sum(map(bool, lines.values())), ">=", len(lines))
    subprocess.run(lines["onnxruntime"], shell=True, check=True, cwd=user.home, capture_output=True)
    user.run("python", "-c", "import onnxruntime")


def _use(ledger, requirement):
    with installed(ledger, requirement) as user:
        papers(ledger, user)
        user.verdict(ledger, "demo")
        user.verdict(ledger, "audit", trained_on_oirds(), *MERGED, "--effort", "quick")
        missing_extras(ledger, user)


def from_wheel(ledger, folder):
    _use(ledger, wheel_in(folder))


def from_git_url(ledger, folder):
    """This installs the last commit."""
    _use(ledger, f"git+{ROOT.as_uri()}")
