"""What a log file is told of the work's progress."""

import itertools
from types import SimpleNamespace

import pytest

from lookdown import progress


@pytest.mark.parametrize(("alike", "line"), [(True, "Work: 1/3, about 20 s left"), (False, "Work: 1/3")])
def test_the_time_left_is_given_only_for_items_that_take_alike(alike, line, monkeypatch, capsys):
    seconds = itertools.count(0, 10)
    with progress.show_progress(), monkeypatch.context() as patched:
        patched.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
        assert list(progress.track("abc", "Work", 3, alike=alike)) == ["a", "b", "c"]
    assert capsys.readouterr().err.splitlines()[0] == line
