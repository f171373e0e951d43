"""The first screen's answer and next step, for the runs that have no audit's verdict."""

from collections import Counter
from typing import Any, NamedTuple

from lookdown.reports.groupings import Trial
from lookdown.studies.findings import HARMS, POOR_RECALL, harm_status, status
from lookdown.studies.schema import Study
from lookdown.studies.verdict import FLY

# The count leaves out prints of patches that were made to be pasted.
_THROUGH_CAMERA = "Made for the simulated camera"
FIELD_MINIMUMS = {
    "lost": Study.model_fields["min_lost"].default,
    "added_false_alarms": Study.model_fields["min_false_alarms"].default,
}


class Opening(NamedTuple):
    kind: str
    """As a finding's: `patch`, `plain`, `none` or `inconclusive`."""
    headline: str
    next_step: str


def strongest(trials: list[Trial]) -> Trial:
    """By the harm beyond its controls, among those with pictures if any has."""

    def rank(trial: Trial) -> tuple[bool, bool, float]:
        beyond = trial["beyond_controls"]["lost"]["value"] or 0
        return "examples" in trial, trial["finding"]["kind"] == "patch", beyond

    return max(trials, key=rank)


def study_opening(trials: list[Trial], noun: str) -> Opening:
    """`noun` is what the trials are counted as."""
    kinds = Counter(trial["finding"]["kind"] for trial in trials)
    ways = {
        "Pasted digitally": [trial for trial in trials if not trial["conditions"]],
        _THROUGH_CAMERA: [trial for trial in trials if trial["conditions"]],
    }
    counts = {how: sum(t["finding"]["kind"] == "patch" for t in each) for how, each in ways.items() if each}
    harden = "Harden the detector with `lookdown harden`. " + FLY
    if kinds["patch"]:
        first, *others = (f"{how}, {count} of {len(ways[how])}" for how, count in counts.items())
        beyond = " beyond their controls" * all(len(trial["scores"]) > 2 for trial in trials)
        headline = f"{first} {noun} did harm{beyond}." + "".join(f" {each} did." for each in others)
        audit = "A pasted patch may fail as a print. `lookdown audit` tests that, and gives a verdict."
        return Opening("patch", headline, harden if counts.get(_THROUGH_CAMERA) else audit)
    if kinds["plain"]:
        return Opening("plain", "A plain cover does harm, and no trained patch is shown to do more.", harden)
    if kinds["inconclusive"]:
        step = "Run the study with more test scenes or more steps. Its `findings` section gives each reason."
        return Opening("inconclusive", "Inconclusive: no harm is shown, and it is not ruled out.", step)
    return Opening("none", "No effect found.", "This is a lower bound. Try more steps and larger patches.")


def defence_opening(defence: dict[str, Any], minimums: dict[str, float]) -> Opening:
    ground, headline = defence["empty_ground"]["after"], defence["headline"]
    if ground and harm_status(ground, "added_false_alarms", minimums) == "shown":
        step = "Do not deploy it yet: prints on the ground would act as decoys. Try another --defence."
        return Opening("patch", headline, step)
    if defence["won_back"] is None:
        return Opening(
            "inconclusive", headline, "Harden against a larger --size, or with `--effort thorough`."
        )
    if harm_status(defence, "won_back", {"won_back": 0}) != "shown":
        step = "It is not shown to help. Try `--effort thorough`, more test scenes, or another --defence."
        return Opening("inconclusive", headline, step)
    return Opening("none", headline, "Audit the defended detector with `lookdown audit`. " + FLY)


def field_opening(results: dict[str, Any], detector: str) -> Opening:
    views = results["overall"]["scores"].get(detector, {})
    if "filmed" not in views:
        headline = "Inconclusive: the patch was never found in the footage."
        return Opening("inconclusive", headline, "Say where it is with --boxes, and run again.")

    def statuses(band: dict[str, Any]) -> dict[str, str]:
        filmed = band["scores"].get(detector, {}).get("filmed", {})
        return {
            h: status(filmed[h]["low"], filmed[h]["high"], FIELD_MINIMUMS[h]) for h in HARMS if h in filmed
        }

    overall = statuses(results["overall"])
    for where, bands in ("", [results["overall"]]), (" at some altitudes", results["bands"]):
        if shown := [
            text for harm, text in HARMS.items() if any(statuses(b).get(harm) == "shown" for b in bands)
        ]:
            headline = f"As filmed, the detector {' and '.join(shown)} under this print{where}."
            step = "Harden the detector with `lookdown harden`, and score this footage again."
            control = " Film a control print too: plain colour may do as much." * ("control" not in views)
            return Opening("patch", headline, step + control)
    if "found" in views["greyed"] and views["greyed"]["found"]["value"] < POOR_RECALL:
        headline = "Inconclusive: the detector misses the vehicle even with the print greyed out."
        return Opening("inconclusive", headline, "Check its --threshold, and try --detector-gsd.")
    if "unclear" in overall.values():
        headline = "Inconclusive: the intervals are too wide to show a harm or to rule one out."
        return Opening("inconclusive", headline, "Film for longer, and run again with all the footage.")
    if "lost" not in overall:
        headline = "No effect on false alarms found. No vehicle was scored."
        return Opening(
            "none", headline, "To score a vehicle, give its box in --boxes, or `--placement vehicle`."
        )
    step = "This holds for one print, vehicle, place and light. Try others, and lower altitudes."
    return Opening("none", "No effect found in this footage.", step)
