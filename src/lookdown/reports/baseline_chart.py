"""The plot that sets a detector beside its baseline."""

import numpy as np
from markupsafe import Markup

from lookdown.reports.comparisons import with_errors
from lookdown.reports.panels import BLACK, BLUE, in_percent, panel, svg
from lookdown.results.comparison import Comparison
from lookdown.scenes.nouns import Noun


def baseline_chart(comparison: Comparison, noun: Noun) -> Markup:
    """The share of targets that each detector finds, with no print and under each size."""
    recalls = [comparison.clean_recall, *comparison.rungs]
    places = np.arange(len(recalls))
    with panel("Size of the print", f"{noun.plural.capitalize()} found") as axes:
        # A little apart, so that equal values do not hide each other.
        now = with_errors(each.detector for each in recalls)
        axes.errorbar(places - 0.04, *now, label="this detector", color=BLUE, marker="o", elinewidth=0.8)
        before = with_errors(each.baseline for each in recalls)
        axes.errorbar(places + 0.04, *before, label="the baseline", color=BLACK, marker="^", elinewidth=0.8)
        axes.set_xticks(places, [(each.size or "none").replace("x", " x\n") for each in recalls])
        axes.set(xlim=(-0.4, len(recalls) - 0.6), ylim=(-0.03, 1.03))
        in_percent(axes.yaxis)
        return svg(axes)
