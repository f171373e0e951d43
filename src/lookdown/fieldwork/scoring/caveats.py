"""What a reader of a field test's figures should know."""

from typing import Any

from lookdown.metrics.intervals import MIN_SOURCES

_RARELY_FOUND = 0.5


def remarks(results: dict[str, Any]) -> list[str]:
    notes = []
    if unseen := [
        file["name"]
        for file in results["files"]
        if sum(file["frames"].values()) == file["frames"]["not_found"]
    ]:
        more = f" and {len(unseen) - 3} more" if len(unseen) > 3 else ""
        notes.append(
            f"The print was never found in {', '.join(unseen[:3])}{more}: three of its own markers could not "
            "be read. Say where it is with --boxes."
        )
    if any(band["altitude_m"] is None for band in results["bands"]):
        notes.append("Some frames have no altitude. Put each video's SRT file beside it, or give --altitude.")
    for name, views in results["overall"]["scores"].items():
        found = views.get("greyed", {}).get("found")
        if found and found["value"] < _RARELY_FOUND:
            notes.append(
                f"With the print greyed out, {name} finds the vehicle in only {found['value']:.0%} of "
                "frames, so this says little about the patch. If it was trained on coarser imagery, give "
                "--detector-gsd."
            )
    measured = [
        band["scores"][name]["filmed"]
        for band in results["bands"]
        for name in band["scores"]
        if band["frames"]["patch"]
    ]
    if measured and not any("found" in each for each in measured):
        notes.append(
            "Only false alarms were counted. To score a vehicle, give its box in --boxes, "
            "or --placement vehicle."
        )
    if any(figure["low"] is None for each in measured for figure in each.values()):
        notes.append(
            f"A figure without an interval rests on fewer than {MIN_SOURCES} stretches of time. "
            "Film for longer at each altitude, or give a wider --band."
        )
    return notes
