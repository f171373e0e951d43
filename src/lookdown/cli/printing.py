"""Each command's result as text for a person."""

from pathlib import Path
from typing import Any

_SCORES = {
    "map": "mAP",
    "map50": "mAP at IoU 0.5",
    "mar": "mAR",
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "false_alarms": "False alarms an image",
    "lost": "Share of found vehicles lost",
    "hidden_covered": "  hidden under the patch",
    "hidden_at_distance": "  hidden at a distance",
    "distorted": "  box distorted",
    "wrong_class": "  wrong class",
    "added_false_alarms": "False alarms added by a patch",
}
_PATCH_SCORES = {
    "f1_50": "Patch F1 at IoU 0.5",
    "f1_25": "Patch F1 at IoU 0.25",
    "found": "Share of patches that alarm",
    "clean_alarms": "Alarms a clean image",
}
_MOST_LISTED = 8


def run(finished: Any) -> str:
    results = finished.results
    lines = _verdict(results["verdict"]) or _defences(results["defences"]) or _findings(results)
    synthetic = [
        f"Note: {name} is synthetic imagery." for name, data in results["data"].items() if data["synthetic"]
    ]
    notes = [f"Note: {note}" for note in results["notes"]]
    return "\n".join([*lines, *synthetic, *notes, f"Report: {finished.report}"])


def _verdict(verdict: dict[str, Any] | None) -> list[str]:
    if verdict is None:
        return []
    details = [*verdict["figures"], verdict["budget"]]
    return [
        f"Verdict: {verdict['headline']}",
        *(f"  {text}" for text in details),
        f"Next: {verdict['next_step']}",
    ]


def _defences(defences: dict[str, Any]) -> list[str]:
    return [
        text
        for each in defences.values()
        for text in (each["headline"], *(f"  {s}" for s in each["sentences"]))
    ]


def _findings(results: dict[str, Any]) -> list[str]:
    lines = []
    for trial in results["trials"]:
        if trial["primary"] and "finding" in trial:
            lines.append(
                f"{trial['patch']} ({trial['size']}, {'a print' if trial['conditions'] else 'pasted'})"
            )
            lines += [f"  {text}" for text in (trial["finding"]["headline"], *trial["finding"]["sentences"])]
    return lines


def steps(listed: list[str]) -> str:
    return "\n".join(f"{number:4}. {step}" for number, step in enumerate(listed, 1))


def scores(summary: dict[str, Any]) -> str:
    lines = [
        "{images} images, {vehicles} vehicles, {sources} source scenes; threshold {threshold:g}".format(
            **summary
        )
    ]
    if view := summary.get("view"):
        parts = {
            "gsd_m": "{:.3g} m a pixel",
            "altitude_m": "from {:,.0f} m",
            "patch_px": "print {0[0]:.1f} x {0[1]:.1f} px",
        }
        lines.append(
            ", ".join(["Through the camera", *(text.format(view[n]) for n, text in parts.items() if view[n])])
        )
    lines += _figures(summary, _SCORES) + _figures(summary.get("patch_finding", {}), _PATCH_SCORES)
    lines.append(
        "Intervals are 95%." if summary["intervals"] else "There are too few source scenes for intervals."
    )
    return "\n".join(lines + summary["notes"])


def _figures(summary: dict[str, Any], labels: dict[str, str]) -> list[str]:
    lines = []
    for name, label in labels.items():
        if summary.get(name) is not None:
            interval = summary["intervals"].get(name)
            lines.append(
                f"{label:30}{summary[name]:z8.3f}"
                + ("  ({:z.3f} to {:z.3f})".format(*interval) if interval else "")
            )
    return lines


def detections(found: list[dict[str, Any]]) -> str:
    lines = [
        "{}\t{}\t{:.3f}\t{:.1f} {:.1f} {:.1f} {:.1f}".format(d["image"], d["class"], d["score"], *d["bbox"])
        for d in found
    ]
    return "\n".join(lines) or "No detections."


def detector(card: dict[str, Any], folder: Path) -> str:
    training = card["training"]
    best = next(point for point in training["curve"] if point["step"] == training["chosen_step"])
    return "Saved {}: validation mAP {map:.3f} at step {step}, threshold {threshold:g}.".format(
        folder, **best
    )


def patch(recipe: dict[str, Any]) -> str:
    terms = [
        f"  {name}: {value:.4g} to {recipe['after'][name]:.4g}" for name, value in recipe["before"].items()
    ]
    return "\n".join([f"Saved {recipe['file']}. Loss terms before and after, on the same images:", *terms])


def _listed(items: list[str]) -> str:
    more = f", and {len(items) - _MOST_LISTED} more (--json lists all)" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more


def data(summary: dict[str, Any]) -> str:
    def spread(name: str, unit: str) -> str:
        return (
            "{median:.4g} {unit} ({min:.4g} to {max:.4g})".format(unit=unit, **summary[name])
            if summary[name]
            else "unknown"
        )

    gsd = (
        "{:g} m a pixel ({:g} to {:g})".format(summary["gsd_m"], *summary["gsd_range_m"])
        + f"; unknown for {summary['images_without_gsd']} of the images" * bool(summary["images_without_gsd"])
        if summary["gsd_m"]
        else "unknown"
    )
    rows = [
        ("Format", summary["format"] + ("" if summary["labelled"] else " (no labels)")),
        ("Images", f"{summary['images']}, of which {summary['empty_images']} hold no box"),
        ("Image side", spread("image_side_px", "px")),
        ("Resolution", gsd),
        ("Boxes", f"{summary['boxes']}, and {summary['ignored']} ignored regions"),
        *(("", f"{count:7} {name}") for name, count in summary["classes"].items()),
        ("Object length", f"{spread('object_length_px', 'px')}; in metres, {spread('object_length_m', 'm')}"),
        (
            "Source scenes",
            f"{len(summary['groups'])}: {_listed([f'{n} ({c})' for n, c in summary['groups'].items()])}",
        ),
    ]
    if summary["white_level"]:
        rows.append(("White level", f"{summary['white_level']}, for images of more than 8 bits"))
    for name, part in (summary["splits"] or {}).items():
        rows.append(
            (name.capitalize(), "{images} images, {boxes} boxes, {sources} source scenes".format(**part))
        )
    for kind in ("skipped", "clipped"):
        rows += [
            (kind.capitalize(), f"{n['count']}: {n['reason']}: {_listed(n['where'])}") for n in summary[kind]
        ]
    rows += [("Note", note) for note in summary["notes"]]
    return "\n".join(f"{label:15}{text}" for label, text in [*rows, ("Contact sheet", summary["sheet"])])
