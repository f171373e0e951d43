"""A few of the CAMOLO study's patches on `yolt`, with the published settings and with lookdown's own."""

from acceptance.harness import OIRDS, lookdown, with_interval
from acceptance.papers_detectors import YOLT, trained

STUDY = """
[data.oirds]
path = "{oirds}"
merge_classes = true

[detectors.yolt]
load = "{detector}"
data = "oirds"
max_images = {{ validation = 8, test = 100 }}

# As in studies/camolo.toml, but for the steps.
[patches.published]
method = "camolo"
detector = "yolt"
steps = 500
batch = 8
rate = 0.03
schedule = "plateau"
score_of = "image"
tv_weight = 2.5
median_px = 7
rotation_deg = 20
contrast = 0.2
brightness = 0.1
noise = 0.1
members.obj-1 = {{ texture_px = 256, size = "20%", opacity = 0.4 }}
members.obj-6 = {{ texture_px = 256, size = "25%", opacity = 0.8 }}
members.tiny-1 = {{ texture_px = 16, size = "25%", opacity = 1, tv_weight = 0.25, nps_weight = 0.005 }}

[patches.preset]
method = "camolo"
detector = "yolt"
steps = 200
members.obj-6-preset = {{ size = "25%", opacity = 0.8 }}

[evaluations.main]
controls = ["random"]
"""


def published(ledger, folder):
    study = folder / "study.toml"
    study.write_text(STUDY.format(oirds=OIRDS, detector=trained("yolt", YOLT)))
    for trial in lookdown("run", study, "--out", folder / "run").result["trials"]:
        for treatment, scores in trial["scores"].items():
            figures = ["f1"] if treatment == "clean" else ["f1", "lost"]
            ledger.note(
                f"{trial['patch']}, {treatment}", {name: with_interval(scores, name) for name in figures}
            )
