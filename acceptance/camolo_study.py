"""The CAMOLO study in small: how well patches are detected, and what a stealthy one can still do."""

import numpy as np

from acceptance.harness import MERGED, OIRDS, ROOT, lookdown

FOUND_AT_MOST = 0.1


def small(ledger, folder):
    finished = lookdown(
        "run", ROOT / "studies/camolo-small.toml", "--path", f"oirds={OIRDS}", "--out", folder
    )
    ledger.check("the whole study, minutes", finished.seconds / 60, "<=", 60)
    trials = {trial["patch"]: trial for trial in finished.result["trials"]}
    plain = [trial["patch_finding"] for trial in trials.values() if trial["evaluation"] == "plain"]
    left_out = [next(each for each in found.values() if not each["trained_on"]) for found in plain]
    for what, scores in (("trained on", [found["attacked"] for found in plain]), ("left out", left_out)):
        ledger.check(
            f"mean patch F1 at IoU 0.25, {what}", np.mean([each["f1_25"] for each in scores]), ">=", 0.95
        )
        ledger.note("at IoU 0.5", round(np.mean([each["f1_50"] for each in scores]), 3))
    _stealth(ledger, folder, finished.result, trials)


def _stealth(ledger, folder, results, trials):
    detector = next(name for name, step in results["steps"].items() if step["title"] == "Train dense")
    at_fixed_score = "evaluate", folder / "steps" / detector, *MERGED, "--threshold", 0.4
    clean, taken = lookdown(*at_fixed_score).result["recall"], {}
    for name in (name for name in trials if name.startswith("gamma")):
        taken[name] = (
            clean
            - lookdown(*at_fixed_score, "--patch", folder / results["patches"][name]["file"]).result["recall"]
        )
        found = {
            finder: (round(each["found"], 3), round(each["f1_25"], 3))
            for finder, each in trials[name]["patch_finding"].items()
        }
        ledger.note(f"{name}: recall taken at score 0.4; share found and F1", (round(taken[name], 3), found))

    def found_on_validation(name):
        return results["patches"][name]["starts"][0]["validation"]["found"]

    # The least gamma that is stealthy enough on validation scenes, so that the test scenes choose nothing.
    chosen = next(
        (name for name in list(taken)[1:] if found_on_validation(name) <= FOUND_AT_MOST), list(taken)[-1]
    )
    ledger.check(f"{chosen}: recall taken", taken[chosen], ">=", 0.25)
    ledger.check(
        "its copies that are found", trials[chosen]["patch_finding"]["attacked"]["found"], "<=", FOUND_AT_MOST
    )
