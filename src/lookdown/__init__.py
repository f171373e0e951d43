"""Measure how much adversarial patches threaten an overhead detector, and what helps.

Each command is a function of the same name. They load on first use, so importing this is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lookdown.api.attacking import attack as attack
    from lookdown.api.auditing import audit as audit
    from lookdown.api.calibrating import calibrate as calibrate
    from lookdown.api.detecting import detect as detect
    from lookdown.api.evaluating import evaluate as evaluate
    from lookdown.api.fielding import field as field
    from lookdown.api.hardening import harden as harden
    from lookdown.api.inspecting import inspect as inspect
    from lookdown.api.inspecting import load_data as load_data
    from lookdown.api.loading import load_detector as load_detector
    from lookdown.api.printing import print as print
    from lookdown.api.reporting import Run as Run
    from lookdown.api.reporting import report as report
    from lookdown.api.studying import demo as demo
    from lookdown.api.studying import run as run
    from lookdown.api.training import train as train
    from lookdown.detectors.protocols import Candidates as Candidates
    from lookdown.errors import LookdownError as LookdownError
    from lookdown.patches.patch import Patch as Patch
    from lookdown.progress import show_progress as show_progress
    from lookdown.runs.workers import sharing_work as sharing_work
    from lookdown.scenes.detections import Detections as Detections
    from lookdown.studies.effort import Effort as Effort

_HOMES = {
    "attack": "api.attacking",
    "audit": "api.auditing",
    "calibrate": "api.calibrating",
    "demo": "api.studying",
    "detect": "api.detecting",
    "evaluate": "api.evaluating",
    "field": "api.fielding",
    "harden": "api.hardening",
    "inspect": "api.inspecting",
    "load_data": "api.inspecting",
    "load_detector": "api.loading",
    "print": "api.printing",
    "report": "api.reporting",
    "run": "api.studying",
    "sharing_work": "runs.workers",
    "show_progress": "progress",
    "train": "api.training",
    "Candidates": "detectors.protocols",
    "Detections": "scenes.detections",
    "Effort": "studies.effort",
    "LookdownError": "errors",
    "Patch": "patches.patch",
    "Run": "api.reporting",
}

# Hidden from type checkers, which would accept any name of a module that has a __getattr__.
if not TYPE_CHECKING:
    __all__ = [name for name in _HOMES if name != "print"]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'lookdown' has no attribute {name!r}")
        return getattr(import_module(f"lookdown.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(_HOMES)
