import json
import zipfile
from pathlib import Path

from lookdown.results.json_schema import schema_text
from lookdown.results.study import Results

ROOT = Path(__file__).parents[2]


def test_the_published_schema_is_that_of_the_models():
    published = json.loads((ROOT / "docs/results.schema.json").read_text())
    remedy = "python -m lookdown.results.json_schema > docs/results.schema.json"
    assert published == json.loads(schema_text()), remedy


def test_results_of_version_1_are_read_whole():
    with zipfile.ZipFile(ROOT / "tests/stored/version-1.zip") as archive:
        stored = json.loads(archive.read("run/results.json"))
    assert Results.model_validate(stored).as_json() == stored
