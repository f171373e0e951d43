"""The timings behind docs/results.md: `python -m benchmarks [PART...]`. Run nothing else meanwhile."""

from importlib import import_module

from acceptance.harness import run_parts

PARTS = (
    "faster-rcnn",
    "yolo",
    "renderer",
    "time-to-harm",
    "earlier-release",
    "no-slower",
    "same-attack",
    "evaluation",
    "footage",
    "tracking",
    "features",
    "labels",
    "repeats",
    "start-up",
    "scale",
)


def _part(name):
    """Imported when it runs, so that ART's libraries are not in the process before they must be."""
    return lambda *arguments: import_module(f"benchmarks.{name.replace('-', '_')}").measure(*arguments)


if __name__ == "__main__":
    run_parts({name: _part(name) for name in PARTS}, "benchmarks")
