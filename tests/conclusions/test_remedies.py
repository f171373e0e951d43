"""The verdict's kind, doubt and remedy, on made-up figures."""

import shlex

import pytest

from lookdown.cli.dispatch import app
from lookdown.conclusions.verdict import verdict
from lookdown.results.kinds import Remedy
from tests.conclusions.made_up import INVOCATION, basis, scores, trial
from tests.conclusions.test_findings import THIN_EVIDENCE

HARMLESS = trial(0.03)
CASES = {
    Remedy.HARDEN: ([trial(0.6)], "physical", "lookdown harden 'my model.pt' imagery"),
    Remedy.PROTECT_IMAGERY: ([HARMLESS, trial(0.6, printed=False)], "digital", "Protect the imagery"),
    Remedy.ATTACK_HARDER: ([HARMLESS], "none", "lower bound"),
    Remedy.MORE_SOURCES: ([trial(0.6, clean=scores(sources=3))], "inconclusive", "more source scenes"),
    Remedy.MORE_SCENES: ([trial(0.1, spread=0.1)], "inconclusive", "more test scenes"),
    Remedy.CHECK_DETECTOR: ([trial(0.6, clean=scores(recall=0.2))], "inconclusive", "--threshold"),
    Remedy.SMALLER_PRINT: ([trial(0.03, patched_share=0.5)], "inconclusive", "smaller --print-size"),
    Remedy.GIVE_GRADIENTS: ([trial(0.03, white_box=False)], "inconclusive", "has gradients"),
}


@pytest.mark.parametrize("remedy", CASES)
def test_each_remedy_is_picked(remedy):
    trials, kind, advice = CASES[remedy]
    answer = verdict(trials, [], basis())
    assert (answer.kind, answer.remedy) == (kind, remedy) and advice in answer.next_step


@pytest.mark.parametrize("fault", [{"after": {"score": 0.9}}, {"gradient_checks": [True, False] * 3}])
def test_a_useless_gradient_calls_for_a_stand_in(fault):
    answer = verdict([HARMLESS], [], basis(**fault))
    assert (answer.doubt, answer.remedy) == ("no gradient", Remedy.USE_STAND_IN)


def test_harm_at_another_range_calls_for_an_audit_there():
    answer = verdict([HARMLESS], [trial(0.6, primary=False)], basis())
    assert (answer.kind, answer.remedy) == ("inconclusive", Remedy.AUDIT_THAT_CASE)


@pytest.mark.parametrize("remedy", CASES)
def test_each_command_is_one_that_the_command_line_takes(remedy):
    command = verdict(CASES[remedy][0], [], basis()).command
    if remedy in (Remedy.MORE_SOURCES, Remedy.GIVE_GRADIENTS):
        assert command is None
        return
    _, given, _ = app.parse_args(shlex.split(command)[1:], exit_on_error=False)
    assert "imagery" in map(str, given.args) and given.kwargs["classes"] == {"merge_classes": True}
    if remedy is not Remedy.CHECK_DETECTOR:
        assert given.args[0] == "my model.pt" and given.kwargs["running"] == {"threshold": 0.4}


def test_a_detector_that_cannot_be_fine_tuned_gets_a_guard():
    untunable = basis()._replace(invocation=INVOCATION.model_copy(update={"can_be_tuned": False}))
    assert "--defence guard" in verdict([trial(0.6)], [], untunable).command


def test_no_remedy_goes_untested():
    assert {*CASES, Remedy.USE_STAND_IN, Remedy.AUDIT_THAT_CASE} == set(Remedy)


@pytest.mark.parametrize("doubt", THIN_EVIDENCE)
@pytest.mark.parametrize(("lost", "by_paint"), [(1, 0.03), (1, 1), (0.03, 0.03)])
def test_too_little_clean_evidence_makes_any_verdict_inconclusive(doubt, lost, by_paint):
    answer = verdict([trial(lost, {"red": by_paint}, clean=THIN_EVIDENCE[doubt])], [], basis())
    assert (answer.kind, answer.doubt) == ("inconclusive", doubt)


def test_the_control_beside_a_print_is_the_worst_of_its_own_trial():
    roof, ground = trial(0.6, {"tarp": 0.2, "red": 0.3}), trial(0.1, {"blue": 0.4}, placement="ground")
    assert "plain red, it loses 30%" in verdict([roof, ground], [], basis()).figures[0]
