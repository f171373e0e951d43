import pytest

from lookdown.conclusions.gates import regression_gate
from tests.conclusions.made_up import CARS
from tests.conclusions.test_comparison import compared, difference
from tests.reports.browser import opened
from tests.reports.test_in_a_browser import A4_INSIDE_MARGINS, STICKING_OUT, check_screens

pytestmark = pytest.mark.usefixtures("few_paints")


def test_a_comparison_and_its_gate_open_the_page_on_any_screen_and_on_paper(browser, study, redrawn):
    worse = compared(sheet=4, cover=-30, recall=5)
    rungs = [difference("recall", "0.9x0.58m", 1, 3), *worse.rungs, difference("recall", "3.1x1.4m", -20, 9)]

    def add_comparison(results, _):
        results["comparison"] = worse.model_copy(update={"rungs": rungs}).as_json()
        results["gates"] = [regression_gate(5, worse, CARS).as_json()]
        results["study"]["sections"] = ["verdict"]

    run = redrawn(study, add_comparison)
    headline, step = check_screens(browser, run)
    assert "Worse than the baseline, old.pt" in headline and "Keep the baseline" in step
    with opened(browser, run.report, A4_INSIDE_MARGINS) as page:
        page.emulate_media(media="print")
        assert page.evaluate(STICKING_OUT) == []
        assert page.locator(".gate").inner_text().startswith("Failed: --fail-if-worse 5.")
