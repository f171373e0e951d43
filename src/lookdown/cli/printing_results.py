"""A study's results and an evaluation's scores, as text for the terminal."""

from collections.abc import Mapping
from pathlib import Path

from lookdown.cli.printing_builds import comparison_lines, gate_lines
from lookdown.conclusions.basis import Basis
from lookdown.conclusions.commands import with_paths
from lookdown.conclusions.defence import defence_opening
from lookdown.records import Json
from lookdown.results.answers import Verdict
from lookdown.results.evaluation import EvaluationResult
from lookdown.results.scores import Measured, View
from lookdown.results.study import Results
from lookdown.results.trials import scored

_SCORES = {
    "map": "mAP",
    "map50": "mAP at IoU 0.5",
    "map_probiou": "mAP by Ultralytics' ProbIoU",
    "map50_probiou": "  at IoU 0.5",
    "mar": "mAR",
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "false_alarms": "False alarms an image",
    "lost": "Share of those found, now lost",
    "hidden_covered": "  hidden under the patch",
    "hidden_at_distance": "  hidden at a distance",
    "distorted": "  box distorted",
    "wrong_class": "  wrong class",
    "score_left": "Share of their score left",
    "added_false_alarms": "False alarms added by a patch",
}
_PATCH_SCORES = {
    "f1_50": "Patch F1 at IoU 0.5",
    "f1_25": "Patch F1 at IoU 0.25",
    "found": "Share of patches that alarm",
    "clean_alarms": "Alarms a clean image",
}
_PASS_SCORES = {
    "never_tracked": "Share never tracked",
    "tracked_share": "Share of frames tracked",
    "time_to_first_track_s": "Seconds to the first track",
    "longest_gap_s": "Longest gap, in seconds",
    "false_tracks": "False tracks a pass",
    "lost_in_a_frame": "Share lost in a frame",
    "lost_in_a_pass": "Share lost for the whole pass",
    "added_false_tracks": "False tracks added by a patch",
}


def run_text(stored: Json, report: Path, paths: Mapping[str, str]) -> str:
    """The verdict; or what each defence won; or each finding. Then the notes, and where the report is."""
    results = Results.model_validate(stored)
    has_weights = any(trial.white_box for trial in scored(results.trials) if trial.primary)
    lines = (
        _verdict(results.verdict, has_weights, paths)
        if results.verdict
        else _defences(results) or _findings(results)
    )
    pairings = [
        line for each in results.detectors.values() if each.clean for line in each.pairing_sentences()
    ]
    synthetic = [f"{name} is synthetic imagery." for name, data in results.data.items() if data.synthetic]
    notes = [f"Note: {note}" for note in [*synthetic, *results.notes]]
    lines = [*comparison_lines(results.comparison), *lines, *dict.fromkeys(pairings), *notes]
    return "\n".join([*lines, f"Report: {report}", *gate_lines(results.gates)])


def evaluation_text(stored: Json) -> str:
    """A table of figures with their intervals, under a line that says what was scored."""
    result = EvaluationResult.model_validate(stored)
    lines = [
        f"{result.images} images, {result.noun.counted(result.vehicles)}, {result.sources} source scenes; "
        f"threshold {result.threshold:g}",
        *result.pairing.sentences(),
    ]
    if result.view:
        lines.append(_view(result.view))
    lines += _figures(result, _SCORES)
    if result.patch_finding:
        lines += _figures(result.patch_finding, _PATCH_SCORES)
    if passes := result.passes:
        lines.append(f"Over {passes.passes} passes of {passes.seconds:g} s, with {passes.tracker.tracker}:")
        lines += _figures(passes, _PASS_SCORES)
    lines.append(
        "Intervals are 95%." if result.intervals else "There are too few source scenes for intervals."
    )
    return "\n".join(lines + result.notes)


def _indented(sentences: list[str]) -> list[str]:
    return [f"  {sentence}" for sentence in sentences]


def _verdict(verdict: Verdict, has_weights: bool, paths: Mapping[str, str]) -> list[str]:
    """The report's first screen. Here, unlike there, the command has the user's own paths."""
    step = verdict.next_step
    if verdict.command:
        step = step.replace(verdict.command, with_paths(verdict.command, paths))
    details = _indented(verdict.answer or verdict.figures)
    ladder = _indented(_ladder(verdict, has_weights))
    return [f"Verdict: {verdict.headline}", *details, *ladder, f"What to do: {step}"]


def _ladder(verdict: Verdict, has_weights: bool) -> list[str]:
    if len(verdict.ladder) < 2:
        return []
    columns = {"lost": "pattern", "control_lost": "plain cover"}
    if has_weights:
        columns = {
            "lost": "pattern, with a copy",
            "lost_without_weights": "without a copy",
            "control_lost": "plain cover",
        }
    rows = [["Hidden or wrongly boxed", *columns.values()]]
    for rung in verdict.ladder:
        shares = [rung.estimate(name).value for name in columns]
        rows.append([rung.size, *("-" if share is None else f"{share:.0%}" for share in shares)])
    size_width, *widths = (len(heading) for heading in rows[0])
    return [
        "  ".join([size.ljust(size_width), *map(str.rjust, cells, widths, strict=True)])
        for size, *cells in rows
    ]


def _defences(results: Results) -> list[str]:
    lines = []
    for defence in results.defences.values():
        basis = Basis(results.study.minimums, results.noun, results.patches)
        step = defence_opening(defence, basis).next_step
        lines += [defence.headline, *_indented(defence.sentences), f"What to do: {step}"]
    return lines


def _findings(results: Results) -> list[str]:
    lines = []
    for trial in scored(results.trials):
        if trial.primary and trial.finding:
            lines.append(f"{trial.patch} ({trial.size}, {'a print' if trial.conditions else 'pasted'})")
            lines += _indented([trial.finding.headline, *trial.finding.sentences])
    return lines


def _view(view: View) -> str:
    parts = ["Through the camera"]
    if view.gsd_m:
        parts.append(f"{view.gsd_m:.3g} m a pixel")
    if view.altitude_m:
        parts.append(f"from {view.altitude_m:,.0f} m")
    if view.patch_px:
        width, height = view.patch_px
        parts.append(f"print {width:.1f} x {height:.1f} px")
    return ", ".join(parts)


def _figures(measured: Measured, labels: dict[str, str]) -> list[str]:
    lines = []
    for name, label in labels.items():
        estimate = measured.estimate(name)
        if estimate.value is not None:
            interval = "" if estimate.low is None else f"  ({estimate.low:z.3f} to {estimate.high:z.3f})"
            lines.append(f"{label:30}{estimate.value:z8.3f}{interval}")
    return lines
