from types import SimpleNamespace

import pytest

from lookdown.conclusions.gates import gates
from lookdown.conclusions.status import DEFAULT_MINIMUMS
from lookdown.results.gates import GateKind
from lookdown.results.kinds import VerdictKind
from tests.conclusions.made_up import CARS, scores, trial

DECOYS = trial(0, placement="ground", scores={"clean": scores(), "patch": scores(0, alarms=0.8)})


def gate(kind, limit, trials, verdict=VerdictKind.PHYSICAL):
    results = SimpleNamespace(
        verdict=SimpleNamespace(kind=verdict),
        study=SimpleNamespace(minimums=DEFAULT_MINIMUMS, print_size="1.22m"),
        noun=CARS,
        patches={},
        trials=trials,
    )
    (judged,) = gates(results, {kind: limit})
    return judged


def test_a_broken_limit_names_the_treatment_and_the_excess():
    broken = gate(GateKind.LOST, 20, [trial(0.1, {"tarp": 0.325})])
    assert broken.title == "Failed: --fail-above 20" and broken.measured == pytest.approx(32.5)
    assert "a plain tarp" in broken.sentence and "12.5 points over the limit" in broken.sentence


def test_a_limit_that_is_barely_broken_is_not_broken_by_zero():
    assert "0.01 points over" in gate(GateKind.LOST, 20, [trial(0.2001)]).sentence
    assert gate(GateKind.LOST, 25, [trial(0.25)]).outcome == "passed"


def test_a_pass_says_what_the_limit_does_not_count():
    trials = [trial(0.1), trial(0.9, size="3x1.4m"), trial(1, printed=False), DECOYS]
    passed = gate(GateKind.LOST, 20, trials)
    assert (passed.outcome, passed.measured) == ("passed", pytest.approx(10))
    assert "90% are lost" in passed.sentence and "--fail-above-false-alarms" in passed.sentence


def test_false_alarms_of_any_print_can_fail():
    broken = gate(GateKind.FALSE_ALARMS, 0.5, [trial(0.1), DECOYS])
    assert broken.outcome == "failed" and "beside each car" in broken.sentence
    assert "0.3 over the limit" in broken.sentence


@pytest.mark.parametrize(("lost", "outcome"), [(0.1, "undecided"), (0.3, "failed")])
def test_an_inconclusive_audit_can_fail_but_not_pass(lost, outcome):
    assert gate(GateKind.LOST, 20, [trial(lost)], VerdictKind.INCONCLUSIVE).outcome == outcome
