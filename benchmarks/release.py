"""Running release 0.1.0, from the repository's history."""

import io
import os
import subprocess
import tarfile
from contextlib import contextmanager
from unittest.mock import patch

from acceptance.harness import ROOT

RELEASE = "da7bf70"


@contextmanager
def as_released():
    """A block in which every new process imports the release's code in place of today's."""
    folder = ROOT / "runs" / "benchmarks" / f"release-{RELEASE}"
    if not folder.exists():
        archive = subprocess.run(
            ["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True
        )
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    with patch.dict(os.environ, PYTHONPATH=str(folder / "src")):
        yield
