"""The long checks behind the figures in docs/results.md: `python -m acceptance [PART...]`.

Each part works in a new folder under runs/acceptance. Run nothing else meanwhile, as commands are timed.
"""

from acceptance import (
    baselines,
    calibration,
    camolo_published,
    camolo_study,
    defences,
    field_test,
    footprints,
    install,
    ladder,
    main_job,
    oriented_detector,
    own_detector,
    papers_detectors,
    passes,
    prints,
    rand_resizing,
    rand_study,
    resolution,
    simulation,
)
from acceptance.harness import run_parts

PARTS = {
    "dense": main_job.dense,
    "lite": main_job.lite,
    "demo": main_job.demo,
    "ultralytics": own_detector.ultralytics,
    "large-scene": own_detector.large_scene,
    "large-targets": resolution.large_targets,
    "small-targets": resolution.small_targets,
    "faster-rcnn": papers_detectors.faster_rcnn,
    "yolt": papers_detectors.yolt,
    "rand-resizing": rand_resizing.resizing,
    "camolo-published": camolo_published.published,
    "rand-small": rand_study.small,
    "kills": rand_study.kills,
    "photographs": simulation.photographs,
    "calibration": calibration.known_cameras,
    "calibration-limits": calibration.limits,
    "calibration-photographs": calibration.real_photographs,
    "footprints": footprints.footprints,
    "robust": prints.robust,
    "rand-physical": prints.physical,
    "audit": prints.audit,
    "ladder": ladder.rungs,
    "tenfold": ladder.tenfold,
    "art": ladder.beside_art,
    "ensemble": ladder.ensemble,
    "baseline": baselines.toys,
    "oriented": oriented_detector.beside_ultralytics,
    "other-targets": ladder.other_targets,
    "passes": passes.ladder,
    "track-video": passes.video,
    "camolo-small": camolo_study.small,
    "finetune": defences.finetune,
    "finetune-yolo": defences.finetune_yolo,
    "stealthy-print": defences.stealthy_print,
    "guard": defences.guard,
    "smoothing": defences.smoothing,
    "print": field_test.prints,
    "descent": field_test.closed_loop,
    "wheel": install.from_wheel,
    "git-url": install.from_git_url,
}

if __name__ == "__main__":
    run_parts(PARTS, "acceptance")
