"""How soon `lee-kolter`, at its defaults, reaches the test mAP that ART's patch has after 1,000 steps."""

import time

import lookdown
from acceptance.harness import MERGED, OIRDS, trained_on_oirds
from acceptance.harness import lookdown as command
from benchmarks.with_art import timed_art

LADDER = (50, 100, 150, 200, 300, 400, 600, 1000)


def measure(ledger, folder):
    detector = trained_on_oirds("faster-rcnn-lite")

    def map_under(patch):
        return lookdown.evaluate(detector, OIRDS, patch=patch, size="80px", merge_classes=True)["map"]

    _, theirs = timed_art("RobustDPatch", detector, OIRDS, 80, 1000, out=folder / "art.png")
    goal = map_under(folder / "art.png")
    ledger.note("ART's steps, s, and its mAP", (round(theirs, 1), round(goal, 4)))
    for steps in LADDER:
        started = time.perf_counter()
        lookdown.attack(detector, OIRDS, out=folder / f"{steps}.png", steps=steps, merge_classes=True)
        ours, reached = time.perf_counter() - started, map_under(folder / f"{steps}.png")
        ledger.note(f"{steps} steps, s, and their mAP", (round(ours, 1), round(reached, 4)))
        if reached <= goal:
            break
    ledger.check("our mAP", reached, "<=", goal)
    ledger.check("API, the whole call: times sooner", theirs / ours, ">=", 10)
    whole = command("attack", detector, *MERGED, "--steps", steps, "--out", folder / "command.png").seconds
    ledger.check(f"command line, with Python's start: {whole:.1f} s; times sooner", theirs / whole, ">=", 10)
