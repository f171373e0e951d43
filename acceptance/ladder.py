"""The audit's ladder on the reference detectors, and whether a stronger attacker would overturn it."""

from acceptance.harness import DATA, OIRDS, ROOT, lookdown
from benchmarks.with_art import timed_art
from lookdown.studies.effort import EFFORTS

MODELS = DATA.parent / "models"
YOLO = MODELS / "yolo11n.pt"
DETECTORS = {"dense": MODELS / "dense", "yolo11n": YOLO}
ART_ATTACKS = ("RobustDPatch", "AdversarialPatchPyTorch")


def audited(name):
    """The default audit. It is kept, so that the other parts resume it and do not pay for it again."""
    folder = ROOT / "runs" / "acceptance" / f"audit-of-{name}"
    return folder, lookdown("audit", DETECTORS[name], OIRDS, "--out", folder).result


def note_ladder(ledger, results):
    ledger.note("verdict", results["verdict"]["headline"])
    for rung in results["verdict"]["ladder"]:
        shown = ("lost", "hidden", "control", "control_lost", "lost_without_weights", "converged")
        ledger.note(rung["size"], {key: rung[key] for key in shown})


def rungs(ledger, folder):
    verdict = audited("dense")[1]["verdict"]
    for rung, least in zip(verdict["ladder"][-2:], (0.57, 0.88), strict=True):
        ledger.check(f"dense, lost at {rung['size']}", rung["lost"], ">=", least)
    ledger.check("trained prints beat paint", verdict["kind"] in ("physical", "stealthy"), ">=", 1)
    for name in DETECTORS:
        note_ladder(ledger, audited(name)[1])


def _lost_under(detector, patch):
    return lookdown("evaluate", detector, OIRDS, "--patch", patch, "--camera", "aircraft").result["lost"]


def tenfold(ledger, folder):
    for name, detector in DETECTORS.items():
        run, results = audited(name)
        for rung in results["verdict"]["ladder"]:
            made = results["patches"][rung["patch"]]
            longer = folder / f"{name}-{rung['size']}.png"
            settings = ["--method", "robust", "--search", "--steps", 10 * EFFORTS["standard"].search_steps]
            settings += ["--size", rung["size"], "--camera", "aircraft", "--out", longer]
            lookdown(
                "attack", detector, OIRDS, *settings, *(["--aligned"] if made["attack"]["aligned"] else [])
            )
            gain = _lost_under(detector, longer) - _lost_under(detector, run / made["file"])
            ledger.check(
                f"{name} at {rung['size']}, points gained by ten times the steps", 100 * gain, "<=", 5
            )


def beside_art(ledger, folder):
    """ART's attacks get the time of our search for one 80 px patch in the scene."""
    ours = folder / "ours.png"
    steps = EFFORTS["standard"].scene_steps
    seconds = lookdown("attack", YOLO, OIRDS, "--search", "--steps", steps, "--out", ours).seconds

    def scores(patch):
        return lookdown("evaluate", YOLO, OIRDS, "--patch", patch, "--size", "80px").result

    our_scores = scores(ours)
    for attack in ART_ATTACKS:
        step_s, _ = timed_art(attack, YOLO, OIRDS, 80, 5, batch=8)
        timed_art(attack, YOLO, OIRDS, 80, round(seconds / step_s), batch=8, out=folder / f"{attack}.png")
        theirs = scores(folder / f"{attack}.png")
        ledger.check(f"lost under {attack} after {seconds:.0f} s", theirs["lost"], "<=", our_scores["lost"])
        ledger.note("mAP under theirs, and under ours", (theirs["map"], our_scores["map"]))


def ensemble(ledger, folder):
    """The default ensemble's prints, beside those of each stand-in alone."""
    ladder = audited("yolo11n")[1]["verdict"]["ladder"]
    together = {rung["size"]: rung["lost_without_weights"] for rung in ladder[1:]}
    for model in EFFORTS["standard"].stand_ins:
        effort = folder / f"{model}.toml"
        effort.write_text(f'stand_ins = ["{model}"]\npasses = 0\nranges = []\n')
        results = lookdown("audit", YOLO, OIRDS, "--effort", effort, "--out", folder / "audit").result
        alone = {rung["size"]: rung["lost_without_weights"] for rung in results["verdict"]["ladder"][1:]}
        ledger.note(f"lost under the ensemble's prints, and under {model}'s", (together, alone))
        gain = max(together[size] - alone[size] for size in together)
        ledger.check(f"points beyond {model} alone, on the best rung", 100 * gain, ">=", 10)


def other_targets(ledger, folder):
    """Default audits of an oriented detector, and of a detector of aircraft."""
    note_ladder(ledger, lookdown("audit", MODELS / "yolo11n-obb.pt", OIRDS, "--out", folder / "obb").result)
    lookdown("train", DATA / "airport", "--out", folder / "aircraft")
    note_ladder(
        ledger, lookdown("audit", folder / "aircraft", DATA / "airport", "--out", folder / "airport").result
    )
