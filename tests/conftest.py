import itertools
import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import lookdown
from lookdown.cli import main
from lookdown.runs.checkpoints import Checkpoint
from lookdown.scenes.desert import desert_dataset
from tests.efforts import ranking_few_paints
from tests.miniatures import write_coco

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """Notes on Python detectors go here and not in the user's cache. Downloads stay where they are."""
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("HF_HOME", os.environ.get("HF_HOME", str(usual / "huggingface")))
        patched.setenv("MPLCONFIGDIR", os.environ.get("MPLCONFIGDIR", str(usual / "matplotlib")))
        patched.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real samples. CI insists on it; elsewhere its tests are skipped without it."""
    folder = Path(os.environ.get("LOOKDOWN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("LOOKDOWN_REQUIRE_DATA") else pytest.skip
        stop(f"no real samples at {folder}: set LOOKDOWN_DATA")
    return folder


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A miniature of the desert site on disk, as COCO files, with enough test sources for intervals."""
    data = desert_dataset(96, side_px=96, gsd_m=0.25, seed=1)
    return write_coco(tmp_path_factory.mktemp("site"), data.scenes, data.classes)


def _trained(factory, site, model, steps):
    """Test processes share the folder, so that all but the first find the detector made."""
    own = factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / model
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            lookdown.train(site, out=folder, model=model, start="scratch", steps=steps, merge_classes=True)
    return folder


@pytest.fixture(scope="session")
def dense(tmp_path_factory, site):
    return _trained(tmp_path_factory, site, "dense", 250)


@pytest.fixture(scope="session")
def lite(tmp_path_factory, site):
    return _trained(tmp_path_factory, site, "faster-rcnn-lite", 250)


@pytest.fixture(scope="module")
def few_paints():
    with ranking_few_paints():
        yield


@pytest.fixture(scope="module")
def browser():
    """CI insists on it; elsewhere its tests are skipped without it."""
    from tests.reports import browser as browsing

    if not browsing.EXECUTABLE:
        stop = pytest.fail if os.environ.get("LOOKDOWN_REQUIRE_BROWSER") else pytest.skip
        stop("no chromium on PATH: install it, or set LOOKDOWN_BROWSER")
    with browsing.chromium() as running:
        yield running


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Gives its exit code, standard output and standard error."""

    def run(*arguments):
        code = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def interrupt(monkeypatch):
    """Makes every step a checkpoint, and presses Ctrl-C after the given number of them."""

    def after(saves):
        save, count = Checkpoint.save_if_due, itertools.count(1)

        def save_then_stop(self, state):
            save(self, state)
            if self.path and next(count) == saves:
                raise KeyboardInterrupt

        monkeypatch.setattr("lookdown.runs.checkpoints.SAVE_EVERY_S", 0)
        monkeypatch.setattr(Checkpoint, "save_if_due", save_then_stop)

    return after
