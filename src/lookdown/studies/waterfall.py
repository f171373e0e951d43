"""Which step from a pasted patch to a filmed print takes the effect away."""

from itertools import pairwise
from typing import Any

_STEPS = {
    "scale": "its printed size, heading and placement",
    "print": "the printer's colours",
    "light": "the light",
    "camera": "the camera",
}
_UNITS = {"lost": ("vehicles lost", "z.0%"), "added_false_alarms": ("false alarms added", "z.1f")}


def waterfalls(
    trials: list[dict[str, Any]], evaluations: list[str], minimums: dict[str, float]
) -> list[dict[str, Any]]:
    """For each print of each patch: its `trials` by number, from digital to camera, and their reading."""
    found, digital, chain = [], 0, list[int]()
    for number, trial in enumerate(trials):
        if trial["evaluation"] not in evaluations:
            continue
        if not trial["conditions"]:
            digital = number
            continue
        chain = [digital, number] if trial["conditions"]["stage"] == "scale" else [*chain, number]
        if trial["conditions"]["stage"] == "camera" and all("scores" in trials[n] for n in chain):
            found.append({"trials": chain, **_reading([trials[n] for n in chain], minimums)})
    return found


def _reading(chain: list[dict[str, Any]], minimums: dict[str, float]) -> dict[str, str]:
    def effect(trial: dict[str, Any], harm: str) -> float:
        return trial["scores"]["patch"][harm] or 0

    harm = max(_UNITS, key=lambda harm: effect(chain[0], harm) / max(minimums[harm], 1e-6))
    what, style = _UNITS[harm]
    before, after = max(pairwise(chain), key=lambda pair: effect(pair[0], harm) - effect(pair[1], harm))
    pasted, filmed, higher, lower = (
        format(effect(t, harm), style) for t in (chain[0], chain[-1], before, after)
    )
    sentence = f"{what.capitalize()}: {pasted} pasted, {filmed} through the camera. "
    if effect(chain[0], harm) <= max(minimums[harm], effect(chain[-1], harm)):
        return {"harm": harm, "sentence": sentence + "There is no effect that the simulation removes."}
    step = _STEPS[after["conditions"]["stage"]]
    return {
        "harm": harm,
        "sentence": sentence + f"The largest fall, from {higher} to {lower}, comes with {step}.",
    }
