"""`report`, and the finished run that `audit`, `demo` and `run` return."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.reports.field_page import render_field_page
from lookdown.reports.markdown import summary_markdown
from lookdown.reports.page import render_page
from lookdown.results.field import FieldResults
from lookdown.results.gates import GateOutcome
from lookdown.results.study import Results
from lookdown.runs.atomic import write_bytes
from lookdown.runs.folder import REPORT, RESULTS, SUMMARY, read_results


@dataclass(frozen=True)
class Run:
    """A finished run. In a notebook, it shows its report."""

    folder: Path
    results: Json = field(repr=False)
    """The contents of results.json."""
    paths: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The path that the caller gave for each file that the results only name."""

    @property
    def report(self) -> Path:
        """The page, which is one HTML file."""
        return self.folder / REPORT

    @property
    def verdict(self) -> Json:
        """An audit's: `kind`, `headline`, `ladder`, `next_step`, `lost_through_camera` and more."""
        if not self.results.get("verdict"):
            raise LookdownError(f"{self.folder} is not an audit, so it has no verdict. Read its `results`.")
        return self.results["verdict"]

    @property
    def comparison(self) -> Json:
        """An audit's against its baseline: `kind`, `headline`, `sentences`, `rungs` and `clean`."""
        if not self.results.get("comparison"):
            raise LookdownError(f"{self.folder} has no comparison. Give the audit a `baseline`.")
        return self.results["comparison"]

    @property
    def gates(self) -> list[Json]:
        """For each limit that an audit was given: `kind`, `outcome`, `limit`, `measured` and `sentence`."""
        return self.results.get("gates", [])

    @property
    def exit_code(self) -> int:
        """What the command exits with: 1 if a gate failed, or else 3 if one is undecided, or else 0."""
        outcomes = {gate["outcome"] for gate in self.gates}
        if GateOutcome.FAILED in outcomes:
            return 1
        return 3 if GateOutcome.UNDECIDED in outcomes else 0

    def _repr_html_(self) -> str:
        # The frame keeps the two pages' styles apart. Without a base, a link would load the notebook in it.
        page = self.report.read_text("utf-8").replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width:100%;height:800px;border:0"
        return f'<iframe title="Report" srcdoc="{html.escape(page)}" style="{style}"></iframe>'


def report(run: str | Path) -> Run:
    """Draw a finished run's report again, from its folder alone."""
    finished = Run(Path(run), read_results(Path(run)))
    if finished.results.get("kind") == "field":
        page = render_field_page(_validated(FieldResults, finished), finished.folder)
    else:
        results = _validated(Results, finished)
        page = render_page(results, finished.folder)
        if results.verdict:
            summary = summary_markdown(results, results.verdict)
            write_bytes(finished.folder / SUMMARY, summary.encode(errors="backslashreplace"))
    # A file's name may hold bytes that are not UTF-8.
    write_bytes(finished.report, page.encode(errors="backslashreplace"))
    return finished


def _validated[Model: BaseModel](model: type[Model], finished: Run) -> Model:
    try:
        return model.model_validate(finished.results)
    except ValidationError as error:
        first = error.errors()[0]
        entry = ".".join(map(str, first["loc"]))
        raise LookdownError(
            f"{finished.folder / RESULTS} is damaged at `{entry}`: {first['msg']}. "
            "Run the command that made it again: it reuses the work that is done."
        ) from error
