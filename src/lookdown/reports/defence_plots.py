"""The picture that opens a defence's report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from lookdown.reports.comparisons import with_errors
from lookdown.reports.panels import BLACK, BLUE, ORANGE, panel, svg
from lookdown.results.answers import DefenceAtSize, DefenceFigures

_BAR_WIDTH = 0.38
_STYLES: dict[str, Any] = {
    "before": {"color": ORANGE, "hatch": "////", "edgecolor": "white", "lw": 0},
    "after": {"color": BLUE},
}


def before_and_after(defence: DefenceFigures) -> Markup:
    """Recall with no patch, and under the worst attack of each size."""
    # A run of an earlier release holds only its defence's own size.
    attacked: Sequence[DefenceAtSize | DefenceFigures] = defence.sizes or [defence]
    names = ["No patch", *(each.size or "Worst attack" for each in attacked)]
    with panel("Size of the worst attack" if defence.sizes else "", "Recall, 0 to 1", 2.1) as axes:
        for side, (when, style) in zip((-1, 1), _STYLES.items(), strict=True):
            clean = defence.estimate(f"clean_recall_{when}")
            values, errors = with_errors([clean, *(each.estimate(f"recall_{when}") for each in attacked)])
            places = np.arange(len(names)) + side * _BAR_WIDTH / 2
            error_bars = {"yerr": errors, "error_kw": {"ecolor": BLACK, "lw": 0.9}}
            axes.bar(places, values, _BAR_WIDTH, label=f"{when} the defence", **error_bars, **style)
            for place, value, above in zip(places, values, np.nan_to_num(errors[1]), strict=True):
                # Without its leading zero, each figure fits over its bar on a phone.
                label = f"{value:.2f}".removeprefix("0")
                axes.text(place, value + above + 0.02, label, ha="center", va="bottom")
        axes.set_xticks(range(len(names)), names)
        axes.set(ylim=(0, 1.14), yticks=[0, 0.5, 1])
        axes.grid(False, axis="x")
        return svg(axes)
