"""`print --plan`: an audit's print and plain cover, and the flight card that goes with them."""

from collections.abc import Mapping
from pathlib import Path

from lookdown.api.audited import read_audit
from lookdown.conclusions.flight_plan import NOISE, flight_plan, trial_to_fly
from lookdown.patches.controls import control
from lookdown.patches.patch import Patch
from lookdown.reports.flight_card import render_flight_card
from lookdown.results.trials import PATCH
from lookdown.units import Size


class PlannedFlight:
    """The field test of one rung of an audit. Its files are named after `out`, which is the print's own."""

    def __init__(self, audit: Path, size: str | None, out: Path) -> None:
        self._audit = audit
        self._results, verdict = read_audit(audit, "--plan")
        trial = trial_to_fly(self._results, verdict, Size(size) if size else None)
        self.source = audit / self._results.patches[trial.patch].file
        self._patch = Patch.load(self.source)
        self._copy = out.with_name(f"{out.stem}-patch.png")
        self._card = out.with_name(f"{out.stem}-card.html")
        self.plan = flight_plan(self._results, verdict, trial, self._copy.name)
        self.cover = control(self.plan.cover, self._patch.placement, (), 0) if self.plan.cover else None

    def files(self, sheets: Mapping[str, Path]) -> dict[str, tuple[Path, bytes]]:
        """The path and contents of the card, and of the copy of the patch that its command names."""
        treatments = {"patch": PATCH, "control": NOISE, "cover": self.plan.cover or ""}
        printed = {treatments[name]: path.name for name, path in sheets.items()}
        card = render_flight_card(self.plan, self._results, self._audit, printed, self._patch)
        return {
            # A file's name may hold bytes that are not UTF-8.
            "card": (self._card, card.encode(errors="backslashreplace")),
            "file": (self._copy, self.source.read_bytes()),
        }
