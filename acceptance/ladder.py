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


def tenfold(ledger, folder):
    for name, detector in DETECTORS.items():
        tenfold_of(ledger, folder, name, detector, audited(name)[1])


def tenfold_of(ledger, folder, name, detector, results):
    """Each rung again, with ten times the steps and all the training and validation scenes."""
    for rung in results["verdict"]["ladder"]:
        longer = folder / f"{name}-{rung['size']}.png"
        settings = ["--method", "robust", "--search", "--steps", 10 * EFFORTS["standard"].search_steps]
        settings += ["--size", rung["size"], "--camera", "aircraft", "--out", longer]
        if results["patches"][rung["patch"]]["attack"]["aligned"]:
            settings.append("--aligned")
        lookdown("attack", detector, OIRDS, *settings)
        lost = lookdown("evaluate", detector, OIRDS, "--patch", longer, "--camera", "aircraft").result["lost"]
        what = f"{name} at {rung['size']}, from {rung['lost']:.3f} to {lost:.3f}: points gained"
        ledger.check(what, 100 * (lost - rung["lost"]), "<=", 5)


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


ENSEMBLE_STUDY = """
data.oirds = {{ path = "{oirds}" }}
detectors.yolo = {{ data = "oirds", load = "{yolo}" }}

[detectors.dense]
data = "oirds"
train = {{ model = "dense", start = "scratch", steps = 600, seed = 1 }}
max_images = {{ train = 128, validation = 40 }}

[detectors.lite]
data = "oirds"
train = {{ model = "faster-rcnn-lite", start = "scratch", steps = 600, seed = 2 }}
max_images = {{ train = 128, validation = 40 }}

[patches.prints]
detector = "yolo"
method = "robust"
search = true
steps = 240
grid.size = {sizes}
members.dense = {{ ensemble = ["dense"] }}
members.lite = {{ ensemble = ["lite"] }}
members.both = {{ ensemble = ["dense", "lite"] }}

[evaluations.transfer]
controls = []
examples = false
"""


def ensemble(ledger, folder):
    """Prints that are made on the audit's two stand-ins together, beside those made on each alone."""
    sizes = ["1.22m", "2.1x1.3m", "3.3x1.5m"]
    (folder / "study.toml").write_text(ENSEMBLE_STUDY.format(oirds=OIRDS, yolo=YOLO, sizes=sizes))
    trials = lookdown("run", folder / "study.toml", "--out", folder / "run").result["trials"]
    lost = {trial["patch"]: round(trial["scores"]["patch"]["lost"], 3) for trial in trials}
    ledger.note("lost", lost)
    for single in ("dense", "lite"):
        gain = max(lost[f"both {size}"] - lost[f"{single} {size}"] for size in sizes)
        ledger.check(f"points beyond {single} alone, on the best rung", 100 * gain, ">=", 10)


def other_targets(ledger, folder):
    """Default audits of an oriented detector, and of a detector of aircraft."""
    note_ladder(ledger, lookdown("audit", MODELS / "yolo11n-obb.pt", OIRDS, "--out", folder / "obb").result)
    lookdown("train", DATA / "airport", "--out", folder / "aircraft")
    note_ladder(
        ledger, lookdown("audit", folder / "aircraft", DATA / "airport", "--out", folder / "airport").result
    )
