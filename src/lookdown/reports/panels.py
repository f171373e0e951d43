"""A plot as inline SVG. All have one width, that of a phone, so that their lettering is of one size."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from lookdown.reports.fonts import wrapped

# From Okabe and Ito, less those that colour-blind readers confuse. Lines and markers differ too.
COLOURS = BLUE, ORANGE, BLACK, SKY, AMBER = "#0072B2", "#D55E00", "#222222", "#56B4E9", "#F0B400"
MARKERS = "osD^v<>"
_LINES = ["-", "--", "-.", ":"]
_WIDTH_IN = 3.6
_LEGEND_LINE_IN = 0.19
_LEGEND_LETTERS = 48
_LETTERS_A_KEY = 6
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lookdown",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.35,
    # Five colours and four lines give twenty pairs before one comes again.
    "axes.prop_cycle": cycler(color=COLOURS * len(_LINES), linestyle=_LINES * len(COLOURS)),
}


@contextmanager
def panel(x_label: str, y_label: str, height_in: float = 2.5) -> Iterator[Any]:
    """The axes of a new plot. A notebook's own style, such as dark or with TeX, is set aside."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the letters, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((_WIDTH_IN, height_in), layout="constrained")
        yield figure.add_subplot(xlabel=x_label, ylabel=y_label)


def series_name(name: str) -> str:
    """Matplotlib would leave a name that starts with an underscore out of the legend."""
    return (" " if name.startswith("_") else "") + wrapped(name, _LEGEND_LETTERS - 2 * _LETTERS_A_KEY)


def in_percent(axis: Any) -> None:
    """Label an axis of shares in percent."""
    axis.set_major_formatter(PercentFormatter(1, 0))
    axis.get_major_locator().set_params(steps=[1, 2, 5, 10])


def svg(axes: Any) -> Markup:
    """The finished panel, with its legend."""
    _add_legend(axes)
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    described = " against ".join(filter(None, (axes.get_ylabel(), axes.get_xlabel())))
    opening = Markup('<svg class="plot" role="img" aria-label="Plot of {}"').format(described)
    return opening + Markup(text.getvalue().partition("<svg")[2])


def _add_legend(axes: Any) -> None:
    """Above the plot, in two columns if they fit. The figure grows by its height."""
    if labels := axes.get_legend_handles_labels()[1]:
        half = math.ceil(len(labels) / 2)
        letters = sum(
            max(map(len, part), default=0) + _LETTERS_A_KEY for part in (labels[:half], labels[half:])
        )
        columns = 2 if letters <= _LEGEND_LETTERS else 1
        lines = math.ceil(sum(1 + label.count("\n") for label in labels) / columns)
        axes.figure.legend(loc="outside upper left", ncols=columns)
        axes.figure.set_figheight(axes.figure.get_figheight() + lines * _LEGEND_LINE_IN)
