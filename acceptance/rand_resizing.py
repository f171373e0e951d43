"""What a Lee-Kolter patch keeps of its effect on `faster-rcnn` when it is resized to 89.5%.

The RAND study's patch kept none. Each row changes one thing: the model's own resize, the steps, the
resampling filter, or where the smaller patch lies.
"""

from PIL import Image

from acceptance.harness import OIRDS, lookdown, with_interval
from acceptance.papers_detectors import FASTER_RCNN, trained

SIDE_PX = 80
RESIZED_PX = round(0.895 * SIDE_PX)
FILTERS = {"nearest": Image.Resampling.NEAREST, "Lanczos": Image.Resampling.LANCZOS}
STUDY = """
[data.oirds]
path = "{oirds}"
merge_classes = true

[detectors.resizing]
load = "{detector}"
data = "oirds"
max_images = {{ train = 16, validation = 2, test = 10 }}

# At the chips' own size, the model's resize does nothing.
[detectors.not-resizing]
load = "{detector}"
data = "oirds"
imgsz = 257
max_images = {{ train = 16, validation = 2, test = 10 }}

[patches.made]
method = "lee-kolter"
size = "80px"
members.short = {{ detector = "resizing", steps = 150 }}
members.long = {{ detector = "resizing", steps = 450, start = "patch:short", seed = 1 }}
members.no-resize = {{ detector = "not-resizing", steps = 150 }}

[evaluations.patch]
patches = ["made"]
patch_scales = [0.895]
controls = []
examples = false

[evaluations.image]
patches = ["long"]
image_scales = [0.895]
controls = []
examples = false

[evaluations.noise]
patches = ["long"]
controls = ["random"]
"""
ALTERED_PATCH = """
[patches.altered.members."{name}"]
detector = "resizing"
file = "{file}"
size = "{side_px}px"
position_px = [{offset_px}, {offset_px}]
"""
ALTERED_EVALUATION = """
[evaluations.altered]
patches = ["altered"]
controls = []
examples = false
"""


def resizing(ledger, folder):
    study, run = folder / "study.toml", folder / "run"
    text = STUDY.format(oirds=OIRDS, detector=trained("faster-rcnn", FASTER_RCNN))
    study.write_text(text)
    made = lookdown("run", study, "--out", run).result["patches"]["long"]["file"]
    # The second run reuses all the steps of the first.
    study.write_text(text + _altered_patches(run / made, folder) + ALTERED_EVALUATION)
    for trial in lookdown("run", study, "--out", run).result["trials"]:
        row = f"{trial['patch']}, patch at {trial['patch_scale']}, image at {trial['image_scale']}"
        for treatment, scores in trial["scores"].items():
            figures = ["map"] if treatment == "clean" else ["map", "added_false_alarms", "lost"]
            ledger.note(f"{row}, {treatment}", {name: with_interval(scores, name) for name in figures})


def _altered_patches(file, folder):
    """The study's tables for copies of a patch that other filters have resized, or that lie elsewhere."""
    with Image.open(file) as opened:
        patch = opened.convert("RGB")
    patch.info.clear()
    centred_px = (SIDE_PX - RESIZED_PX) // 2
    resized = {name: patch.resize((RESIZED_PX, RESIZED_PX), each) for name, each in FILTERS.items()}
    placed = [(name, picture, 0) for name, picture in resized.items()]
    placed += [
        ("Lanczos about its centre", resized["Lanczos"], centred_px),
        ("only moved", patch, centred_px),
    ]
    tables = ""
    for name, picture, offset_px in placed:
        picture.save(folder / f"{name}.png")
        where = {"file": folder / f"{name}.png", "side_px": picture.width, "offset_px": offset_px}
        tables += ALTERED_PATCH.format(name=name, **where)
    return tables
