"""`report`, and the finished run that `audit`, `demo` and `run` return."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lookdown.errors import LookdownError
from lookdown.reports.field_page import render_field_page
from lookdown.reports.page import render_page
from lookdown.runs.atomic import write_bytes
from lookdown.runs.folder import REPORT, read_results


@dataclass(frozen=True)
class Run:
    folder: Path
    results: dict[str, Any] = field(repr=False)
    """The contents of results.json."""

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def verdict(self) -> dict[str, Any]:
        """An audit's: `kind`, `headline`, `figures`, `budget`, `next_step` and `lost_through_camera`."""
        if not self.results.get("verdict"):
            raise LookdownError(f"{self.folder} is not an audit, so it has no verdict. Read its `results`.")
        return self.results["verdict"]

    def _repr_html_(self) -> str:
        # The frame keeps the two pages' styles apart. Without a base, a link would load the notebook in it.
        page = self.report.read_text("utf-8").replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width:100%;height:800px;border:0"
        return f'<iframe title="Report" srcdoc="{html.escape(page)}" style="{style}"></iframe>'


def report(run: str | Path) -> Run:
    """Draw a finished run's report again, from its folder alone."""
    finished = Run(Path(run), read_results(Path(run)))
    render = render_field_page if finished.results.get("kind") == "field" else render_page
    # A file's name may hold bytes that are not UTF-8.
    write_bytes(finished.report, render(finished.results, finished.folder).encode(errors="backslashreplace"))
    return finished
