"""summary.md: an audit's answer in GitHub's Markdown, for a pull request's comment."""

import re
from collections.abc import Sequence

from lookdown.conclusions.wording import size_in_words, with_interval
from lookdown.results.answers import Verdict
from lookdown.results.comparison import Comparison
from lookdown.results.gates import Gate
from lookdown.results.scores import Estimate
from lookdown.results.study import Results

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$]")
# GitHub makes mentions, references, emoji and links of plain text, and no backslash stops it.
_STARTS_A_LINK = re.compile(r"[@#:](?=\S)|www(?=\.)|GH(?=-\d)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def summary_markdown(results: Results, verdict: Verdict) -> str:
    """The gates, the comparison and the verdict, in that order."""
    blocks = [f"## {_text(results.title)}", *map(_gate, results.gates)]
    if results.comparison:
        blocks += _comparison(results.comparison)
    blocks += _verdict(verdict, results.noun.plural)
    notes = [f"{data.name} is synthetic imagery." for data in results.data.values() if data.synthetic]
    blocks += [f"Note: {_text(note)}" for note in [*notes, *results.notes]]
    blocks.append(
        f"{_text(verdict.budget)} Brackets give 95% intervals. Print, light and camera are simulated, and an "
        "attacker with more time may do more."
    )
    return "\n\n".join(blocks) + "\n"


def _gate(gate: Gate) -> str:
    return f"**{gate.outcome.capitalize()}:** `{gate.kind.flag} {gate.limit:g}`. {_text(gate.sentence)}"


def _comparison(comparison: Comparison) -> list[str]:
    rows = [
        [
            each.name,
            _share(each.baseline),
            _share(each.detector),
            with_interval(each.in_points, "+z.1f"),
            each.change,
        ]
        for each in comparison.differences
    ]
    return [
        "### Against the baseline",
        f"**{_text(comparison.headline)}**",
        _text(" ".join(comparison.sentences)),
        _table(["Figure", "Baseline", "This detector", "Difference, in points", "Change"], rows),
        f"**Which to use:** {_text(comparison.next_step)}",
    ]


def _verdict(verdict: Verdict, targets: str) -> list[str]:
    rows = [
        [
            size_in_words(rung.size),
            *(_share(rung.estimate(name)) for name in ("lost", "hidden", "control_lost")),
        ]
        for rung in verdict.ladder
    ]
    columns = [
        "Size of the sheet",
        f"{targets.capitalize()} hidden or wrongly boxed",
        "Hidden: no box at all",
        "Hidden or wrongly boxed by plain cover",
    ]
    blocks = [
        "### The threat to this detector",
        f"**{_text(verdict.headline)}**",
        "\n".join(f"- {_text(line)}" for line in verdict.answer or verdict.figures),
    ]
    if rows:
        blocks.append(_table(columns, rows))
    blocks.append(f"**What to do:** {_with_code(verdict.next_step)}")
    if verdict.command:
        blocks.append("In that command, give your own path for each file.")
    return blocks


def _share(estimate: Estimate) -> str:
    return "unknown" if estimate.value is None else with_interval(estimate, ".0%")


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [map(_text, columns), ["---"] * len(columns), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _text(text: str) -> str:
    """On one line, and shown as it is written."""
    unlinked = _STARTS_A_LINK.sub(rf"\g<0>{_WORD_JOINER}", re.sub(r"\s+", " ", text))
    return _MARKUP.sub(r"\\\g<0>", unlinked)


def _with_code(text: str) -> str:
    """As `_text`, but `commands` stay code."""
    pieces = re.split("(`[^`]+`)", re.sub(r"\s+", " ", text))
    return "".join(piece if number % 2 else _text(piece) for number, piece in enumerate(pieces))
