"""`evaluate` of `dense`, with intervals, beside the detector's own inference; and its cost as images grow."""

import json
import shutil
import statistics
import sys
import time
from contextlib import redirect_stdout

from acceptance.harness import OIRDS, python, trained_on_oirds
from benchmarks.steps import WAYS


def repeated_oirds(folder, count):
    """One annotation file of that many real chips, each in a file of its own, ten to a source scene."""
    original = json.loads((OIRDS / "test.json").read_text())
    (folder / "images").mkdir(parents=True)
    boxes, images, annotations = {}, [], []
    for box in original["annotations"]:
        boxes.setdefault(box["image_id"], []).append(box)
    for id in range(1, count + 1):
        image, name = original["images"][id % len(original["images"])], f"images/scene{id // 10}_{id}.jpg"
        shutil.copyfile(OIRDS / image["file_name"], folder / name)
        images.append({"id": id, "file_name": name, "width": image["width"], "height": image["height"]})
        annotations += [box | {"image_id": id} for box in boxes.get(image["id"], [])]
    annotations = [box | {"id": id} for id, box in enumerate(annotations, 1)]
    (folder / "all.json").write_text(json.dumps(original | {"images": images, "annotations": annotations}))
    return folder / "all.json"


def _evaluate(way, detector, data):
    """Seconds in all, once imported, and inside the detector."""
    import timm  # noqa: F401

    import lookdown
    from lookdown.cli import main
    from lookdown.detectors.models.dense import Dense

    inside, predict, evaluate = [], Dense.predict, lookdown.evaluate

    def timed(*arguments):
        started = time.perf_counter()
        found = predict(*arguments)
        inside.append(time.perf_counter() - started)
        return found

    Dense.predict, started = timed, time.perf_counter()
    if way == "api":
        evaluate(detector, data, merge_classes=True, group_by=r"scene\d+")
    else:
        main(["evaluate", detector, data, "--merge-classes", "--group-by", r"scene\d+"])
    return time.perf_counter() - started, sum(inside)


def measure(ledger, folder):
    measured = {}
    for count, rounds in ((500, 3), (5000, 1)):
        data = repeated_oirds(folder / str(count), count)
        for way, door in WAYS.items():
            runs = [
                python("-m", "benchmarks.evaluation", way, trained_on_oirds(), data) for _ in range(rounds)
            ]
            seconds, inference = (statistics.median(run.result[n] for run in runs) for n in (0, 1))
            process = statistics.median(run.seconds for run in runs)
            ledger.check(
                f"{count} images, {door}: {seconds:.1f} s; over inference", seconds / inference, "<=", 1.15
            )
            ledger.note("with Python's start and imports", round(process / inference, 2))
            measured[count] = seconds, runs[0].peak_gb
    (short, small), (long, large) = measured.values()
    ledger.check("time for ten times the images", long / short, "<=", 11)
    ledger.check(f"peak memory, {small:.2f} to {large:.2f} GB", large / small, "<=", 1.15)


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        seconds = _evaluate(*sys.argv[1:])
    print(json.dumps(seconds))
