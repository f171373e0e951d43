"""The commands that make or read a run folder."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import lookdown
from lookdown.cli import printing
from lookdown.cli.app import MAIN_JOB, SINGLE_STEPS, app, show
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
    COMMON,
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


@app.command(group=MAIN_JOB, sort_key=2)
def audit(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Annotated[Path, COMMON] = Path("lookdown-audit"),
    effort: Annotated[Effort, COMMON] = "standard",
    scene_size: SizeText = "80px",
    vehicle_size: SizeText = "25%",
    print_size: SizeText | None = None,
    baseline: Annotated[str | None, COMMON] = None,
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
    """Attack a detector with prints of several sizes, and report the threat.

    For example:
      lookdown audit best.pt my-imagery --out audit

    Args:
        out: The run folder. The same command resumes it.
        scene_size: Size of the one patch in the scene.
        vehicle_size: Size of the pasted patch on each target.
        print_size: The print size that --fail-above judges. By default it follows the targets: 1.22m on cars.
        baseline: An earlier detector, or the run folder of its audit, to compare this one with.
        baseline_threshold: The baseline's score threshold, if it is not to share --threshold.
        fail_above: Exit 1 if a print or control of --print-size loses over this percentage of the targets.
        fail_above_false_alarms: Exit 1 if any print or control adds over this many false alarms a copy.
        fail_if_worse: Exit 1 if a figure is clearly below the baseline's, by over this many points.
        stand_in: A detector that an attacker without your weights makes prints on. Repeatable.
        min_lost: The share of targets lost that counts as harm.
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


@app.command(group=MAIN_JOB, sort_key=3)
def harden(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Annotated[Path, COMMON],
    defence: Annotated[DefenceName, COMMON] = "finetune",
    audit: Annotated[Path | None, COMMON] = None,
    size: SizeText | None = None,
    effort: Annotated[Effort, COMMON] = "standard",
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
    """Train a defence, and attack it again.

    For example:
      lookdown harden best.pt my-imagery --audit audit --out hardened

    Args:
        out: The defended detector's folder, which also holds the report. The same command resumes it.
        defence: finetune trains on patches; guard finds and masks them; smoothing dims sharp detail.
        audit: The folder of a finished audit of this detector. Train and test against its prints.
        size: The patches' size, 25% by default. With --audit, the size that the result is stated at.
        rounds: Rounds of attacking and training, instead of the effort's.
        steps: Training steps in each round. By default, 250.
        stand_in: A detector to make the patches on. One is trained for a detector without gradients.
        export: Also write files that run without lookdown, in the folder's export/.
    """
    options = keywords(camera, labels, classes, pixels, running, pairing, out=out, effort=effort, tuned=tuned)
    options |= keywords(defence=defence, audit=audit, size=size, rounds=rounds, steps=steps)
    options |= keywords(stand_in=stand_in, export=export)
    show(lambda: lookdown.harden(detector, data, **options), printing.run, json)


@app.command(group=MAIN_JOB, sort_key=0)
def demo(
    *,
    out: Annotated[Path, COMMON] = Path("lookdown-demo"),
    effort: Annotated[Effort, COMMON] = "standard",
    seed: Seed = 0,
    device: Device = None,
    json: Json = False,
) -> None:
    """Train and audit a small detector on synthetic imagery. Needs no download.

    For example:
      lookdown demo

    Args:
        out: The run folder.
    """
    options = keywords(out=out, effort=effort, seed=seed, device=device)
    show(lambda: lookdown.demo(**options), printing.run, json)


@app.command(group=SINGLE_STEPS)
def run(
    study: str,
    /,
    *,
    out: Annotated[Path | None, COMMON] = None,
    path: Annotated[list[str] | None, COMMON] = None,
    set: list[str] | None = None,
    dry_run: Annotated[bool, COMMON] = False,
    copy_to: Path | None = None,
    seed: Annotated[SeedValue | None, Parameter(help="Replace the study's seed.")] = None,
    device: Device = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Run a study: your own TOML file, or a paper's.

    For example:
      lookdown run camolo-small --path oirds=OIRDS

    Args:
        study: A TOML file, or a paper's study: rand, rand-small, rand-physical, camolo, camolo-small or du.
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


@app.command(group=MAIN_JOB, sort_key=4)
def report(run: Path, /, *, json: Json = False) -> None:
    """Draw a finished run's report again.

    For example:
      lookdown report lookdown-audit

    Args:
        run: The run folder.
    """

    def describe(finished: Any) -> str:
        return (field_run if finished.results.get("kind") == "field" else printing.run)(finished)

    show(lambda: lookdown.report(run), describe, json)
