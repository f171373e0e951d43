"""Whole passes on OIRDS for each rung of an audit, and tracks on real video."""

import csv
from collections import defaultdict

from acceptance.harness import DATA, OIRDS, lookdown, with_interval
from acceptance.ladder import DETECTORS, YOLO, audited
from lookdown.api.loading import set_up
from lookdown.evaluation.treatment import Treatment
from lookdown.passes.scoring import score_passes
from lookdown.passes.settings import PassSettings
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.runs.folder import RunFolder
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import split

PASSES = 64
FIGURES = "lost_in_a_frame", "lost_in_a_pass", "never_tracked", "tracked_share"
VIDEO = DATA / "formats" / "video" / "car-detection.mp4"
MIDDLE_FRAMES_AND_COLUMNS = [(80, 350), (205, 150), (210, 400), (332, 230)]
"""For each of the video's four cars: a frame in which it is whole, and a column of pixels that crosses it."""


def _ladder_of(ledger, folder, name):
    """For each rung, a frame's figure beside a pass's. The rungs share one set of clean passes."""
    audit_folder, audit = audited(name)
    steps = audit["steps"].values()
    passes_s = sum(step["seconds"] for step in steps if "passes" in step["title"])
    rest_s = sum(step["seconds"] for step in steps if "passes" not in step["title"])
    ledger.check(f"{name}: the time of passes over the rest of the audit", passes_s / rest_s, "<=", 0.2)

    options = {"threshold": audit["trials"][0]["scores"]["clean"]["threshold"]}
    setup = set_up(DETECTORS[name], OIRDS, options, lambda data, _: {"test": Selection.of(split(data).test)})
    setup.run = RunFolder(folder / name, {})
    for rung in audit["verdict"]["ladder"]:
        patch = Patch.load(audit_folder / audit["patches"][rung["patch"]]["file"])
        treatment = Treatment(patch, conditions=Conditions())
        passes = score_passes(setup, "test", treatment, PassSettings(most=PASSES)).as_json()
        shown = ", ".join(f"{figure} {with_interval(passes, figure)}" for figure in FIGURES)
        ledger.note(f"{name}, {rung['size']}", shown)
    ledger.note(f"{name}, never tracked with no print", with_interval(passes["clean"], "never_tracked"))
    ledger.note("vehicles", passes["targets"])


def ladder(ledger, folder):
    for name in DETECTORS:
        _ladder_of(ledger, folder, name)


def video(ledger, folder):
    # The cars are ten times the size of those that it was trained on, so it finds them only at a small size.
    lookdown("detect", YOLO, VIDEO, "--imgsz", 64, "--track", "--out", folder)
    spans = defaultdict(dict)
    with (folder / "car-detection.txt").open() as file:
        for frame, track, left, _, width, *_ in csv.reader(file):
            spans[track][int(frame)] = float(left), float(left) + float(width)
    followed = {
        track
        for track, by_frame in spans.items()
        for frame, column in MIDDLE_FRAMES_AND_COLUMNS
        if frame in by_frame and by_frame[frame][0] < column < by_frame[frame][1]
    }
    ledger.check("cars with a track of their own", len(followed), ">=", len(MIDDLE_FRAMES_AND_COLUMNS))
    ledger.check("other tracks", len(spans) - len(followed), "<=", 0)
    ledger.note("first and last frames", {track: (min(each), max(each)) for track, each in spans.items()})
    ledger.note("look at", folder / "car-detection.tracks.mp4")
