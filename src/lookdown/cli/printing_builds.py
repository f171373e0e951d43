"""An audit's comparison with its baseline, and its gates, as lines for the terminal."""

from collections.abc import Sequence

from lookdown.results.comparison import Comparison
from lookdown.results.gates import Gate


def comparison_lines(comparison: Comparison | None) -> list[str]:
    """The answer, a table of the paired figures, and a blank line. Nothing without a baseline."""
    if comparison is None:
        return []
    width = max(len(each.name) for each in comparison.differences)
    table = [f"{'':{width}}  Baseline   Now  Difference, in points"]
    for each in comparison.differences:
        points = each.in_points
        interval = "" if points.low is None else f" ({points.low:+z.1f} to {points.high:+z.1f})"
        shares = f"{each.baseline.value:8.0%}  {each.detector.value:4.0%}"
        table.append(f"{each.name:{width}}  {shares}  {points.value:+z6.1f}{interval:20} {each.change}")
    details = [f"  {line}" for line in [*comparison.sentences, *table]]
    return [comparison.headline, *details, f"Which to use: {comparison.next_step}", ""]


def gate_lines(gates: Sequence[Gate]) -> list[str]:
    """They come last, where a build's log is read first."""
    return [f"{gate.title}. {gate.sentence}" for gate in gates]
