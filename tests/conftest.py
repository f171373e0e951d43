import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real samples. CI insists on it; elsewhere its tests are skipped without it."""
    folder = Path(os.environ.get("LOOKDOWN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("LOOKDOWN_REQUIRE_DATA") else pytest.skip
        stop(f"no real samples at {folder}: set LOOKDOWN_DATA")
    return folder
