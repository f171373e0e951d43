"""The first screen's answer for a field test."""

from typing import Any, NamedTuple

from lookdown.conclusions.status import DEFAULT_MINIMUMS, POOR_RECALL

FIELD_MINIMUMS = {str(harm): minimum for harm, minimum in DEFAULT_MINIMUMS.items()}
HARMS = {"lost": "loses vehicles", "added_false_alarms": "adds false alarms"}


class Opening(NamedTuple):
    kind: str
    headline: str
    next_step: str


def status(low: float | None, high: float | None, minimum: float) -> str:
    if low is None or high is None:
        return "unclear"
    return "shown" if low > minimum else "ruled out" if high < minimum else "unclear"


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
