"""The field test that would confirm an audit: what to film, from where, and what the simulation predicts."""

from collections.abc import Mapping, Sequence

from lookdown.conclusions.commands import field_command
from lookdown.conclusions.controls import control_name, worst_control
from lookdown.conclusions.ladder import featured_rung
from lookdown.conclusions.wording import size_in_words
from lookdown.errors import LookdownError
from lookdown.results.answers import Verdict
from lookdown.results.kinds import Harm, VerdictKind
from lookdown.results.prints import FlightPlan, PlannedHeight
from lookdown.results.study import Results
from lookdown.results.trials import CLEAN, PATCH, ScoredTrial, scored
from lookdown.units import Size

NOISE = "random"
_NOT_ONE_COLOUR = (NOISE, "ground", "decoy")
_PASSES_AT_EACH_HEIGHT = 4
"""One from each point of the compass, since the heading changes what the detector sees."""
_PASS_SECONDS = 10


def trial_to_fly(results: Results, verdict: Verdict, size: Size | None) -> ScoredTrial:
    """The trial of the rung of that size, or else of the rung that the audit's first screen features."""
    patch = featured_rung(verdict)
    if size:
        patch = next((rung.patch for rung in verdict.ladder if _same_size(rung.size, size)), None)
    if patch is None:
        sizes = ", ".join(rung.size for rung in verdict.ladder)
        raise LookdownError(f"The audit predicts nothing for --size {size}. Give one of its sizes: {sizes}.")
    trial = next(each for each in scored(results.trials) if each.primary and each.patch == patch)
    if trial.size.in_metres is None:
        raise LookdownError(
            f"The audit's prints have no size in metres: this one is {size_in_words(trial.size)}. "
            "Run the audit again with the imagery's --gsd, and with any --print-size as a length."
        )
    return trial


def flight_plan(results: Results, verdict: Verdict, trial: ScoredTrial, patch_file: str) -> FlightPlan:
    """`patch_file` is the name by which the command that scores the footage finds the patch."""
    cover = _cover(trial)
    treatments = [name for name in (CLEAN, cover, NOISE, PATCH) if name in trial.scores]
    return FlightPlan(
        patch=trial.patch,
        size=trial.size,
        treatments=treatments,
        cover=cover,
        heights=_heights(trial, scored(results.trials), treatments),
        passes_at_each_height=_PASSES_AT_EACH_HEIGHT,
        pass_seconds=_PASS_SECONDS,
        # Passes over another print predict nothing for this one.
        whole_passes=None if trial.print_for_passes else trial.passes.get(PATCH),
        command=field_command(trial, results.invocation, patch_file, _control_folder(trial, cover)),
        notes=_notes(results, verdict, trial),
    )


def footage_folders(plan: FlightPlan) -> Mapping[str, str]:
    """Where the footage of each treatment goes, by the treatment's name."""
    folders = {CLEAN: "bare", NOISE: "noise", PATCH: "print"}
    return {name: folders.get(name, "cover") for name in plan.treatments}


def _same_size(rung: Size, asked: Size) -> bool:
    """To the centimetre, so that 4ft finds 1.22m."""
    if rung.in_metres and asked.in_metres:
        return all(abs(a - b) < 0.01 for a, b in zip(rung.in_metres, asked.in_metres, strict=True))
    return rung == asked


def _cover(trial: ScoredTrial) -> str | None:
    plain = {name: scores for name, scores in trial.controls.items() if name not in _NOT_ONE_COLOUR}
    return max(plain, key=lambda name: plain[name].lost or 0, default=None)


def _control_folder(trial: ScoredTrial, cover: str | None) -> str:
    """`field` takes one control, so it is given the more harmful of the two that are printed."""
    if cover is None:
        return "noise"
    noise_lost = (trial.scores[NOISE].lost or 0) if NOISE in trial.scores else 0
    return "noise" if noise_lost > (trial.scores[cover].lost or 0) else "cover"


def _heights(own: ScoredTrial, trials: Sequence[ScoredTrial], treatments: list[str]) -> list[PlannedHeight]:
    assert own.conditions is not None, "the rungs of a ladder are prints"
    by_range = {
        trial.conditions.range: trial
        for trial in trials
        if trial.conditions
        and (trial.patch, trial.detector, trial.size) == (own.patch, own.detector, own.size)
        and trial.conditions.stage == own.conditions.stage
        # Where the detector fails with no print at all, a flight would show nothing.
        and not (trial.finding and trial.finding.clean_fails)
    }
    # A sweep scores the audit's own height again, on fewer images and with fewer controls.
    by_range[own.conditions.range] = own
    return [
        PlannedHeight(
            view=trial.view,
            found={
                name: trial.scores[name].estimate("recall") for name in treatments if name in trial.scores
            },
            targets=trial.clean.vehicles,
        )
        for trial in sorted(by_range.values(), key=lambda trial: trial.view.gsd_m or 0)
    ]


def _notes(results: Results, verdict: Verdict, trial: ScoredTrial) -> list[str]:
    notes = []
    if verdict.kind is VerdictKind.INCONCLUSIVE:
        notes.append("The audit was inconclusive, so its predictions are rough.")
    if verdict.patch not in [rung.patch for rung in verdict.ladder]:
        notes.append(
            f"The audit's answer rests on its patch “{verdict.patch}”, which this flight does not test. "
            "A print that does little here does not rule that one out."
        )
    worst = worst_control(trial, Harm.LOST)
    if worst and worst.name == "ground":
        notes.append(
            f"The worst control was {control_name(worst.name, results.noun)}. It depends on the site, so "
            "it is not printed. Make one there, and film it as you do the cover."
        )
    return notes
