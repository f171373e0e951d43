"""Prints through the simulated camera: the robust attack, the field test's study, and the audit's time."""

from acceptance.harness import MERGED, OIRDS, ROOT, lookdown, trained_on_oirds, with_interval

STUDY = """
data.oirds = {{ path = "{oirds}", merge_classes = true }}
detectors.dense = {{ data = "oirds", load = "{dense}", max_images.validation = 48 }}

[patches.prints]
detector = "dense"
size = "1.22m"
steps = 400
starts = ["colour", "noise"]
members.digital = {{ method = "camolo" }}
members.robust = {{ method = "robust" }}

[patches.scores]
method = "camolo"
detector = "dense"
steps = 400
grid.score_of = ["vehicle", "image"]

[evaluations.camera]
patches = ["prints"]
conditions = {{ camera = "aircraft", range = "0.15m/px" }}
compare_with = "digital"
controls = ["colour"]

[evaluations.scores]
patches = ["scores"]
controls = []
"""


def robust(ledger, folder):
    (folder / "study.toml").write_text(STUDY.format(oirds=OIRDS, dense=trained_on_oirds()))
    for at, setting in (("its own threshold", ()), ("score 0.4", ("--set", "detectors.dense.threshold=0.4"))):
        trials = lookdown("run", folder / "study.toml", "--out", folder / "run", *setting).result["trials"]
        for trial in trials:
            recalls = {name: round(scores["recall"], 3) for name, scores in trial["scores"].items()}
            ledger.note(
                f"{trial['patch']} at {at}: recall, and lost",
                (recalls, with_interval(trial["scores"]["patch"], "lost")),
            )
        difference = next(trial["beyond_patch"]["lost"] for trial in trials if trial["patch"] == "robust")
        ledger.note("lost by robust, less digital", difference)
        ledger.check(f"at {at}, the lower end of that", difference["low"], ">", 0)


def physical(ledger, folder):
    finished = lookdown("run", ROOT / "studies/rand-physical.toml", "--out", folder)
    ledger.check("the whole study, minutes", finished.seconds / 60, "<=", 60)
    for fall in finished.result["waterfalls"]:
        ledger.note("waterfall", fall["sentence"])
    kinds = [
        t["finding"]["kind"] for t in finished.result["trials"] if t["data"] == "field" and "finding" in t
    ]
    ledger.note("findings from the drone", {kind: kinds.count(kind) for kind in set(kinds)})


def audit(ledger, folder):
    for effort, minutes in (("standard", 10), ("quick", 3)):
        finished = lookdown(
            "audit", trained_on_oirds(), *MERGED, "--effort", effort, "--out", folder / effort
        )
        ledger.check(f"{effort}, s", finished.seconds, "<=", 60 * minutes)
        verdict = finished.result["verdict"]
        ledger.note("verdict", verdict["headline"])
