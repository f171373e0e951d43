"""The picture that opens a defence's report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from lookdown.reports.comparisons import with_errors
from lookdown.reports.panels import BLACK, BLUE, ORANGE, in_percent, panel, svg
from lookdown.reports.verdict_charts import size_tick
from lookdown.results.answers import DefenceAtSize, DefenceFigures, Moment
from lookdown.scenes.nouns import Noun
from lookdown.units import Size

_BAR_WIDTH = 0.4


class _Bars(NamedTuple):
    """The bars of the detector before its defence, or after it."""

    moment: Moment
    offset: float
    colour: str
    hatch: str | None


_SERIES = (_Bars("before", -_BAR_WIDTH / 2, ORANGE, "////"), _Bars("after", _BAR_WIDTH / 2, BLUE, None))


def before_and_after(defence: DefenceFigures, noun: Noun) -> Markup:
    """The share of targets that is found with no attack, and under the worst attack of each size."""
    # A run of an earlier release holds only its defence's own size.
    attacked: Sequence[DefenceAtSize | DefenceFigures] = defence.sizes or [defence]
    sizes = [size_tick(Size(each.size), noun) if each.size else "Worst\nattack" for each in attacked]
    names = ["No\nattack", *sizes]
    x_label = "Size of the sheet or patch" if defence.sizes else ""
    with panel(x_label, f"{noun.plural.capitalize()} found", 2.1) as axes:
        for bars in _SERIES:
            clean = defence.estimate(f"clean_recall_{bars.moment}")
            under_attack = [each.estimate(f"recall_{bars.moment}") for each in attacked]
            values, errors = with_errors([clean, *under_attack])
            places = np.arange(len(names)) + bars.offset
            axes.bar(
                places,
                values,
                _BAR_WIDTH,
                label=f"{bars.moment} hardening",
                yerr=errors,
                error_kw={"ecolor": BLACK, "lw": 0.9},
                color=bars.colour,
                hatch=bars.hatch,
                edgecolor="white",
                lw=0,
            )
            for place, value, above in zip(places, values, np.nan_to_num(errors[1]), strict=True):
                # Without a percent sign, each figure fits over its bar on a phone.
                axes.text(place, value + above + 0.02, f"{100 * value:.0f}", ha="center", va="bottom")
        axes.set_xticks(range(len(names)), names)
        in_percent(axes.yaxis)
        axes.set(ylim=(0, 1.14), yticks=[0, 0.5, 1])
        axes.grid(False, axis="x")
        return svg(axes)
