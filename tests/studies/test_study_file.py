import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown import LookdownError
from lookdown.studies.plan import planned_trials, trial_count
from lookdown.studies.study_file import read_study

STUDY = """\
seed = 3

[data.site]
path = "imagery"

[detectors.mine]
data = "site"
train = { model = "dense" }

[patches.corner]
method = "lee-kolter"
detector = "mine"
steps = 10
grid.size = ["20px", "40px"]
grid.rate = [0.01, 0.1]

[evaluations.main]
patches = ["corner"]
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(text=STUDY, **overrides):
        (tmp_path / "s.toml").write_bytes(text.encode())
        return read_study(tmp_path / "s.toml", **overrides)

    return write_and_read


def test_a_grid_makes_every_combination_with_the_studys_seed(read):
    assert read().detectors["mine"].train.seed == 3
    patches = read().patches
    assert list(patches) == [
        f"corner {size} rate={rate}" for size in ("20px", "40px") for rate in (0.01, 0.1)
    ]
    assert {(patch.seed, patch.steps, patch.update) for patch in patches.values()} == {(3, 10, "sign")}


def test_paths_are_relative_to_the_file_unless_overridden(read, tmp_path):
    assert read().data["site"].path == tmp_path / "imagery"
    changed = read(paths={"site": "elsewhere"}, settings={"patches.corner.steps": 5})
    assert changed.data["site"].path == Path("elsewhere")
    assert {patch.steps for patch in changed.patches.values()} == {5}
    with pytest.raises(LookdownError, match="Did you mean site"):
        read(paths={"sight": "elsewhere"})


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("steps =", "stepz =", r"line 13, patches.corner.stepz: There is no such key. Did you mean steps\?"),
        ("grid.rate", "grid.rait", r"line 15, patches.corner.rait: .* Did you mean rate\?"),
        ("model =", "modle =", r"line 8, detectors.mine.train.modle: .* Did you mean model\?"),
        ("[evaluations.", "[evaluation.", r"line 17, evaluation: .* Did you mean evaluations\?"),
        ('detector = "mine"', 'detector = "mien"', r"line 12, .* no detector mien. Did you mean mine\?"),
        ('["corner"]', '["coner"]', r"line 18, .* Did you mean corner\?"),
        ('"40px"', '"40"', r"line 14, patches.corner.size: '40' is not a size"),
        ("steps = 10", "steps = 0", r"line 13, .* greater than or equal to 1, not 0"),
        ("steps = 10", "steps = true", r"line 13, "),
        ("steps = 10", "rate = 1", r"line 15, .* set outside the grid too"),
        ("[0.01, 0.1]", "0.1", r"line 14, patches.corner.grid: Give a list"),
        ("[evaluations.main]", "[evaluations]", r"line 18, evaluations.patches: This must be a table"),
        ('"dense" }', '"dense", steps = 1, epochs = 1 }', r"line 8, .* either steps or epochs"),
        ("steps = 10", "steps = ten", r"not TOML.* line 13"),
        ('path = "imagery"', "", r"line 3, data.site: give either path or synthetic"),
    ],
)
def test_a_mistake_is_told_once_with_its_place(read, right, wrong, message):
    with pytest.raises(LookdownError, match=message) as caught:
        read(STUDY.replace(right, wrong))
    assert len(str(caught.value).splitlines()) == 1


def test_all_mistakes_are_told_together(read):
    with pytest.raises(LookdownError, match=r"(?s)pth.*stepz"):
        read(STUDY.replace("steps", "stepz").replace("path", "pth"))


def test_a_mistake_after_a_value_of_several_lines_keeps_its_line(read):
    text = STUDY.replace('["20px", "40px"]', '[\n"20px",\n"40px"\n]').replace("grid.rate", "grid.rait")
    with pytest.raises(LookdownError, match=r"line 18, patches.corner.rait"):
        read(text)


@pytest.mark.parametrize("waterfall", ["true", "false"])
def test_trials_are_counted_as_they_are_listed(read, waterfall):
    study = read(
        f"""{STUDY}patch_scales = [0.5, 1, 2]
        image_scales = [0.5]
        prints = [{{ size = "1m" }}, {{ size = "2m" }}]
        placements = ["ground", "vehicle"]
        ranges = ["100m", "200m", "300m"]
        waterfall = {waterfall}
        [evaluations.plain]
        detectors = ["mine", "mine"]"""
    )
    assert (
        sum(trial_count(study, each) for each in study.evaluations.values())
        == len(planned_trials(study))
        > 190
    )


def test_one_note_needs_no_list(read):
    assert read('notes = "Flown in May."\n' + STUDY).notes == ["Flown in May."]


def test_a_study_file_cannot_say_that_its_own_code_is_trusted(read):
    with pytest.raises(LookdownError, match="trust_code: There is no such key"):
        read(STUDY.replace("train =", "trust_code = true\ntrain ="))


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read("\ufeff" + STUDY.replace("\n", "\r\n")) == read()


@given(st.integers(0, 17), st.sampled_from(["1", '"x"', "[]", "[1]", "{}", "{ a = [] }", "nan", "-1"]))
def test_no_value_gives_anything_but_a_study_or_a_clear_error(tmp_path_factory, line, value):
    lines = STUDY.splitlines()
    lines[line] = f"{lines[line].split('=')[0].strip('[]') or 'patches'} = {value}"
    path = tmp_path_factory.mktemp("study") / "s.toml"
    path.write_text("\n".join(lines))
    with contextlib.suppress(LookdownError):
        assert read_study(path).detectors["mine"].data == "site"
