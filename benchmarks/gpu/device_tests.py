"""The tests in tests/devices, which use the real GPU where there is one."""

import subprocess
import sys
from xml.etree import ElementTree


def measure(check):
    # Without a GPU, `make test` already runs them all on the simulated one.
    tests = "tests/devices/test_graphs.py" if check.rehearsal else "tests/devices"
    report = check.folder / "tests.xml"
    command = [sys.executable, "-m", "pytest", "-q", tests, "-k", "not mps", f"--junitxml={report}"]
    finished = subprocess.run(command, check=False)
    counts = ElementTree.parse(report).find("testsuite").attrib
    check.row("Device tests run", counts["tests"], "tests")
    check.row("Device tests failed", int(counts["failures"]) + int(counts["errors"]), "tests")
    finished.check_returncode()
