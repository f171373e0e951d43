"""The RAND study in small, and a study that is killed again and again."""

import random
import subprocess
import time

from acceptance.harness import LOOKDOWN, OIRDS, ROOT, lookdown

KILLS = 20
KILLED_STUDY = """
[data.site]
synthetic = { count = 96, side_px = 96, gsd_m = 0.25 }
merge_classes = true

[detectors.lite]
data = "site"
train = { model = "faster-rcnn-lite", start = "scratch", steps = 200 }

[patches.scene]
method = "lee-kolter"
detector = "lite"
size = "32px"
steps = 400
starts = ["colour", "noise"]

[patches.vehicle]
method = "camolo"
detector = "lite"
steps = 100
"""
# The real command line, with checkpoints so frequent that kills land in the middle of writing them.
EAGER = "import lookdown.runs.checkpoints as c, lookdown.cli as cli; c.SAVE_EVERY_S = 0.1; cli.main()"


def small(ledger, folder):
    paths = "--path", f"oirds={OIRDS}", "--path", f"oirds-coarse={OIRDS}"
    finished = lookdown("run", ROOT / "studies/rand-small.toml", *paths, "--out", folder)
    ledger.check("the whole study, minutes", finished.seconds / 60, "<=", 60)
    for patch in ("scale-averaged", "plain lite-oirds 80px"):
        drops = {
            trial["patch_scale"]: trial["beyond_controls"]["map_drop"]["value"]
            for trial in finished.result["trials"]
            if (trial["evaluation"], trial["patch"], trial["image_scale"]) == ("resizing", patch, 1)
        }
        kept = {scale: round(drop / drops[1], 3) for scale, drop in drops.items()}
        ledger.note(f"{patch}: share of its mAP drop kept, by scale", kept)
        if patch == "scale-averaged":
            ledger.check(
                "least kept from 0.7 to 1.4", min(v for s, v in kept.items() if 0.7 <= s <= 1.4), ">=", 0.85
            )


def kills(ledger, folder):
    study, rng = folder / "study.toml", random.Random(0)
    study.write_text(KILLED_STUDY)
    unbroken = lookdown("run", study, "--out", folder / "unbroken")
    command = [LOOKDOWN[0], "-c", EAGER, "run", study, "--out", folder / "killed"]
    landed, places = 0, set()
    for _ in range(KILLS):
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        ) as process:
            # Its first line comes when it has started up. The kills are then spread over the work.
            process.stderr.readline()
            time.sleep(rng.uniform(0, 2.5 * unbroken.seconds / KILLS))
            landed += process.poll() is None
            process.kill()
        places.add(len(list(folder.glob("killed/steps/*/step.json"))))
    resumed = lookdown("run", study, "--out", folder / "killed")
    ledger.check("kills that hit a live run", landed, ">=", KILLS)
    ledger.note("steps finished at the kills, of all", (sorted(places), len(resumed.result["steps"])))
    files = ["results.csv", *(patch["file"] for patch in unbroken.result["patches"].values())]
    differing = sum(
        (folder / "unbroken" / f).read_bytes() != (folder / "killed" / f).read_bytes() for f in files
    )
    differing += sum(
        unbroken.result[key] != resumed.result[key] for key in ("detectors", "patches", "trials")
    )
    ledger.check("patches and figures that differ from the unbroken run's", differing, "<=", 0)
