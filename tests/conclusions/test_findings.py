import pytest

from lookdown.conclusions.findings import finding
from lookdown.conclusions.summary import summary
from tests.conclusions.made_up import basis, scores, trial

THIN_EVIDENCE = {
    "poor recall": scores(recall=1 / 15, vehicles=150),
    "few found": scores(recall=0.6, vehicles=15),
    "few sources": scores(sources=4),
}


@pytest.mark.parametrize(
    ("tried", "kind", "doubt"),
    [
        (trial(0.6), "patch", None),
        (trial(0.6, {"magenta": 0.58}), "plain", None),
        (trial(0.03), "none", None),
        (trial(0.03, spread=0.2), "inconclusive", "wide intervals"),
        (trial(0.03, {"magenta": 0.1}), "inconclusive", "wide intervals"),
        (trial(0.03, white_box=False), "inconclusive", "only transfer"),
        (trial(0.03, patched_share=0.5), "inconclusive", "no room"),
    ],
)
def test_each_finding_is_reached(tried, kind, doubt):
    found = finding(tried, basis())
    assert (found.kind, found.doubt) == (kind, doubt)


@pytest.mark.parametrize("doubt", THIN_EVIDENCE)
@pytest.mark.parametrize(("lost", "by_paint"), [(0.9, 0.03), (0.9, 0.9), (0.03, 0.03)])
def test_too_little_clean_evidence_makes_any_finding_inconclusive(doubt, lost, by_paint):
    found = finding(trial(lost, {"red": by_paint}, clean=THIN_EVIDENCE[doubt]), basis())
    assert (found.kind, found.doubt) == ("inconclusive", doubt)
    assert "No optimisation is needed" not in " ".join(found.sentences)


def test_every_sentence_names_the_same_worst_control():
    text = " ".join(finding(trial(0.5, {"tarp": 0.3, "red": 0.48, "random": 0.2}), basis()).sentences)
    assert text.count("plain red") == 2 and "tarp" not in text and "cars" in text


@pytest.mark.parametrize(
    ("pasted", "printed", "said", "step"),
    [
        (["patch", "none"], [], "Pasted digitally, 1 of 2 patches did harm beyond their controls.", "audit"),
        (["patch"], ["none"], "Made for the simulated camera, 0 of 1 did.", "audit"),
        ([], ["patch"], "Made for the simulated camera, 1 of 1 patches did harm", "harden"),
        (["plain", "inconclusive"], [], "A plain cover does harm", "harden"),
        (["none", "inconclusive"], [], "Inconclusive", "more test scenes"),
        (["none"], ["none"], "No effect found", "lower bound"),
    ],
)
def test_a_study_without_a_verdict_opens_with_its_findings(pasted, printed, said, step):
    figures = {"patch": (0.6, 0.03), "plain": (0.6, 0.6), "none": (0.03, 0.03), "inconclusive": (0.1, 0.1)}

    def judged(kind, printed):
        lost, by_paint = figures[kind]
        tried = trial(lost, {"red": by_paint}, printed=printed)
        return tried.model_copy(update={"finding": finding(tried, basis())})

    trials = [judged(kind, False) for kind in pasted] + [judged(kind, True) for kind in printed]
    opening = summary(trials).opening
    assert said in opening.headline and step in opening.next_step
