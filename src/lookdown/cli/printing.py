"""Each command's result as text for a person."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

# Importing pydantic would slow --help, and cyclopts would then word usage errors in pydantic's way.
if TYPE_CHECKING:
    from lookdown.records import Json

_MOST_LISTED = 8


def run(finished: Any) -> str:
    """A finished audit, hardening or study."""
    # Building the results' models takes longer than `--help` should.
    from lookdown.cli.printing_results import run_text

    return run_text(finished.results, finished.report, finished.paths)


def scores(summary: Json) -> str:
    """What `evaluate` measured."""
    from lookdown.cli.printing_results import evaluation_text

    return evaluation_text(summary)


def steps(listed: list[str]) -> str:
    """A dry run's steps, numbered."""
    return "\n".join(f"{number:4}. {step}" for number, step in enumerate(listed, 1))


def detector(card: Json, folder: Path) -> str:
    """What `train` saved."""
    training = card["training"]
    best = next(point for point in training["curve"] if point["step"] == training["chosen_step"])
    return "Saved {}: validation mAP {map:.3f} at step {step}, threshold {threshold:g}.".format(
        folder, **best
    )


def patch(recipe: Json) -> str:
    """What `attack` saved."""
    terms = [
        f"  {name}: {value:.4g} to {recipe['after'][name]:.4g}" for name, value in recipe["before"].items()
    ]
    return "\n".join([f"Saved {recipe['file']}. Loss terms before and after, on the same images:", *terms])


def _listed(items: list[str]) -> str:
    more = f", and {len(items) - _MOST_LISTED} more (--json lists all)" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more


def _resolution(summary: Json) -> str:
    if not summary["gsd_m"]:
        return "unknown"
    text = "{:g} m a pixel ({:g} to {:g})".format(summary["gsd_m"], *summary["gsd_range_m"])
    without = summary["images_without_gsd"]
    return f"{text}; unknown for {without} of the images" if without else text


def data(summary: Json) -> str:
    """What `inspect` read."""

    def spread(name: str, unit: str) -> str:
        return (
            "{median:.4g} {unit} ({min:.4g} to {max:.4g})".format(unit=unit, **summary[name])
            if summary[name]
            else "unknown"
        )

    rows = [
        ("Format", summary["format"] + ("" if summary["labelled"] else " (no labels)")),
        ("Images", f"{summary['images']}, of which {summary['empty_images']} hold no box"),
        ("Image side", spread("image_side_px", "px")),
        ("Resolution", _resolution(summary)),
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
