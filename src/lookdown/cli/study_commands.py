"""The commands that make or read a run folder."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import lookdown
from lookdown.cli import printing
from lookdown.cli.app import app, show
from lookdown.cli.field_text import field_run
from lookdown.cli.flags import (
    CameraFlags,
    ClassFlags,
    DataArgument,
    DetectorArgument,
    DetectorFlags,
    Device,
    Effort,
    Json,
    LabelFlags,
    PairingFlags,
    PixelFlags,
    Seed,
    Tracker,
    TrustCode,
    Tuned,
    keywords,
    toml_value,
)
from lookdown.options import (
    Count,
    DefenceName,
    Percentage,
    Share,
    SizeText,
    Weight,
    name_value_pairs,
)
from lookdown.options import Seed as SeedValue

_FOR_BUILDS = Parameter(group="Baseline and gates")


@app.command
def audit(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Path = Path("lookdown-audit"),
    effort: Effort = "standard",
    scene_size: SizeText = "80px",
    vehicle_size: SizeText = "25%",
    print_size: SizeText | None = None,
    baseline: Annotated[str | None, _FOR_BUILDS] = None,
    baseline_threshold: Annotated[Share | None, _FOR_BUILDS] = None,
    fail_above: Annotated[Percentage | None, _FOR_BUILDS] = None,
    fail_above_false_alarms: Annotated[Weight | None, _FOR_BUILDS] = None,
    fail_if_worse: Annotated[Percentage | None, _FOR_BUILDS] = None,
    stand_in: list[str] | None = None,
    tracker: Tracker = None,
    min_lost: Share = 0.1,
    min_false_alarms: Weight = 0.5,
    tuned: Tuned = True,
    json: Json = False,
    camera: CameraFlags = None,
    labels: LabelFlags = None,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
    running: DetectorFlags = None,
    pairing: PairingFlags = None,
) -> None:
    """The main job: attack a detector, pasted and through a simulated camera, and give a verdict.

    Args:
        out: The run folder. The same command resumes it.
        scene_size: Size of the one patch in the scene.
        vehicle_size: Size of the pasted patch on each vehicle.
        print_size: Size of the prints. By default 1.22m, or 25% where the ground resolution is unknown.
        baseline: An earlier detector, or the run folder of its audit, to compare this one with.
        baseline_threshold: The baseline's score threshold, if it is not to share --threshold.
        fail_above: Exit 1 if a print of --print-size loses more than this percentage of the targets, and 3
            if the verdict is inconclusive.
        fail_above_false_alarms: The same if any print adds more than this many false alarms for each laid.
        fail_if_worse: Exit 1 if a figure is clearly worse than the baseline's, by more than this many
            percentage points.
        stand_in: A detector on which an attacker without your weights makes prints. Repeatable. By default,
            lookdown trains some.
        min_lost: The share of vehicles lost that counts as harm.
        min_false_alarms: The false alarms for each patch that count as harm.
    """
    options = keywords(camera, labels, classes, pixels, running, pairing, out=out, effort=effort, tuned=tuned)
    options |= keywords(scene_size=scene_size, vehicle_size=vehicle_size, print_size=print_size)
    options |= keywords(
        tracker=tracker, stand_in=stand_in, min_lost=min_lost, min_false_alarms=min_false_alarms
    )
    options |= keywords(baseline=baseline, baseline_threshold=baseline_threshold, fail_if_worse=fail_if_worse)
    options |= keywords(fail_above=fail_above, fail_above_false_alarms=fail_above_false_alarms)
    finished = show(lambda: lookdown.audit(detector, data, **options), printing.run, json)
    if finished.exit_code:
        if json:
            # Standard output holds only the JSON, and a build's log must still say why it failed.
            for gate in finished.gates:
                print(f"lookdown: gate {gate['outcome']}. {gate['sentence']}", file=sys.stderr)
        sys.exit(finished.exit_code)


@app.command
def harden(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Path,
    defence: DefenceName = "finetune",
    audit: Path | None = None,
    size: SizeText | None = None,
    effort: Effort = "standard",
    rounds: Count | None = None,
    steps: Count | None = None,
    stand_in: list[str] | None = None,
    export: bool = False,
    tuned: Tuned = True,
    json: Json = False,
    camera: CameraFlags = None,
    labels: LabelFlags = None,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
    running: DetectorFlags = None,
    pairing: PairingFlags = None,
) -> None:
    """Train a defence, and attack it again. With --camera, both are done with prints.

    Args:
        out: The defended detector's folder, which also holds the report. The same command resumes it.
        defence: Fine-tune on patches, find and mask them, or smooth steep gradients.
        audit: A finished audit of this detector. Train and test against its ladder of prints, under its
            camera.
        size: Size of the patches on the targets; 25% by default. With --audit, the size that the result is
            stated at.
        rounds: Rounds of attacking and training, instead of the effort's.
        steps: Training steps in each round.
        stand_in: A detector to make the patches on. One is trained for a detector without gradients.
        export: Also write files that run without lookdown, in the folder's export/.
    """
    options = keywords(camera, labels, classes, pixels, running, pairing, out=out, effort=effort, tuned=tuned)
    options |= keywords(defence=defence, audit=audit, size=size, rounds=rounds, steps=steps)
    options |= keywords(stand_in=stand_in, export=export)
    show(lambda: lookdown.harden(detector, data, **options), printing.run, json)


@app.command
def demo(
    *,
    out: Path = Path("lookdown-demo"),
    effort: Effort = "standard",
    seed: Seed = 0,
    device: Device = None,
    json: Json = False,
) -> None:
    """The whole job on the built-in synthetic site. Needs no download.

    Args:
        out: The run folder.
    """
    options = keywords(out=out, effort=effort, seed=seed, device=device)
    show(lambda: lookdown.demo(**options), printing.run, json)


@app.command
def run(
    study: str,
    /,
    *,
    out: Path | None = None,
    path: list[str] | None = None,
    set: list[str] | None = None,
    dry_run: bool = False,
    copy_to: Path | None = None,
    seed: Annotated[SeedValue | None, Parameter(help="Replace the study's seed.")] = None,
    device: Device = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Run a study file. Running it again redoes only what changed.

    Args:
        study: A TOML file, or one of the papers' studies: rand, rand-small, rand-physical, camolo,
            camolo-small or du.
        out: The run folder. By default, lookdown- and the file's name.
        path: Where a data set or a loaded detector is, as NAME=PATH. Repeatable.
        set: Replace a value, as in patches.small.steps=500. Repeatable.
        dry_run: Check the file and list the steps.
        copy_to: Only write a copy of the study file here, to edit.
    """
    if copy_to:
        show(lambda: str(lookdown.run(study, copy_to=copy_to)), "Saved {}.".format, json)
        return
    settings = {key: toml_value(value) for key, value in name_value_pairs(set or (), "--set").items()}
    paths = name_value_pairs(path or (), "--path")
    options = keywords(out=out, path=paths, set=settings, seed=seed, dry_run=dry_run)
    options |= keywords(device=device, trust_code=trust_code)
    show(lambda: lookdown.run(study, **options), printing.steps if dry_run else printing.run, json)


@app.command
def report(run: Path, /, *, json: Json = False) -> None:
    """Draw a finished run's report again.

    Args:
        run: The run folder.
    """

    def describe(finished: Any) -> str:
        return (field_run if finished.results.get("kind") == "field" else printing.run)(finished)

    show(lambda: lookdown.report(run), describe, json)
