from lookdown.conclusions.status import DEFAULT_MINIMUMS
from lookdown.studies.ranking import worst_colours
from tests.conclusions.made_up import scores


def test_the_worst_colour_for_each_harm_is_a_control():
    tried = {"black": scores(0.5), "red": scores(0.2, alarms=0.1), "magenta": scores(0.1, alarms=3)}
    assert worst_colours(tried, DEFAULT_MINIMUMS) == ["black", "magenta"]
