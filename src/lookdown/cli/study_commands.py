"""The commands that make or read a run folder."""

import sys
from pathlib import Path
from typing import Any

import lookdown
from lookdown.api.usage import DefenceName, EffortName
from lookdown.cli import printing
from lookdown.cli.app import app, show
from lookdown.cli.field_commands import field_run
from lookdown.cli.flags import (
    CameraFlags,
    DataArgument,
    DataFlags,
    DetectorArgument,
    DetectorFlags,
    Device,
    Json,
    PairingFlags,
    Seed,
    Tuned,
    keywords,
    pairs,
    toml_value,
)


@app.command
def audit(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Path = Path("lookdown-audit"),
    effort: EffortName = "standard",
    scene_size: str = "80px",
    vehicle_size: str = "25%",
    print_size: str | None = None,
    fail_above: float | None = None,
    stand_in: str | None = None,
    min_lost: float = 0.1,
    min_false_alarms: float = 0.5,
    tuned: Tuned = True,
    json: Json = False,
    seeing: CameraFlags | None = None,
    reading: DataFlags | None = None,
    running: DetectorFlags | None = None,
    pairing: PairingFlags | None = None,
) -> None:
    """The main job: attack a detector, pasted and through a simulated camera, and give a verdict.

    Args:
        out: The run folder. The same command resumes it.
        effort: Fixes the steps, starts and numbers of images.
        scene_size: Size of the one patch in the scene.
        vehicle_size: Size of the pasted patch on each vehicle.
        print_size: Size of the prints. By default 1.22m, or 25% where the ground resolution is unknown.
        fail_above: Exit 1 if more than this percentage of vehicles is lost through the camera, and 3 if the
            verdict is inconclusive.
        stand_in: A detector to make the patches on. One is trained for a detector without gradients.
        min_lost: The share of vehicles lost that counts as harm.
        min_false_alarms: The false alarms for each patch that count as harm.
    """
    options: dict[str, Any] = keywords(seeing, reading, running, pairing) | {"print_size": print_size}
    options |= {"out": out, "effort": effort, "scene_size": scene_size, "vehicle_size": vehicle_size}
    options |= {"stand_in": stand_in, "min_lost": min_lost, "min_false_alarms": min_false_alarms}
    verdict = show(
        lambda: lookdown.audit(detector, data, tuned=tuned, **options), printing.run, json
    ).results["verdict"]
    if fail_above is not None and 100 * verdict["lost_through_camera"] > fail_above:
        sys.exit(1)
    if fail_above is not None and verdict["kind"] == "inconclusive":
        sys.exit(3)


@app.command
def harden(
    detector: DetectorArgument,
    data: DataArgument,
    /,
    *,
    out: Path,
    defence: DefenceName = "finetune",
    size: str = "25%",
    effort: EffortName = "standard",
    rounds: int | None = None,
    steps: int | None = None,
    stand_in: str | None = None,
    export: bool = False,
    tuned: Tuned = True,
    json: Json = False,
    seeing: CameraFlags | None = None,
    reading: DataFlags | None = None,
    running: DetectorFlags | None = None,
    pairing: PairingFlags | None = None,
) -> None:
    """Train a defence, and attack it again. With --camera, both are done with prints.

    Args:
        out: The defended detector's folder, which also holds the report. The same command resumes it.
        defence: Fine-tune on patches, find and mask them, or smooth steep gradients.
        size: Size of the patches on vehicles.
        effort: Fixes the rounds, the attacks' steps and the numbers of images.
        rounds: Rounds of attacking and training, instead of the effort's.
        steps: Training steps in each round.
        stand_in: A detector to make the patches on. One is trained for a detector without gradients.
        export: Also write files that run without lookdown, in the folder's export/.
    """
    options: dict[str, Any] = keywords(seeing, reading, running, pairing) | {
        "out": out,
        "defence": defence,
        "size": size,
    }
    options |= {"effort": effort, "rounds": rounds, "steps": steps, "stand_in": stand_in, "export": export}
    show(lambda: lookdown.harden(detector, data, tuned=tuned, **options), printing.run, json)


@app.command
def demo(
    *,
    out: Path = Path("lookdown-demo"),
    effort: EffortName = "standard",
    seed: Seed = 0,
    device: Device = None,
    json: Json = False,
) -> None:
    """The whole job on the built-in synthetic site. Needs no download.

    Args:
        out: The run folder.
        effort: Fixes the steps, starts and numbers of images.
    """
    show(lambda: lookdown.demo(out=out, effort=effort, seed=seed, device=device), printing.run, json)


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
    seed: int | None = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Run a study file. Running it again redoes only what changed.

    Args:
        study: A TOML file, or one of the papers' studies: rand, rand-small, rand-physical, camolo or
            camolo-small.
        out: The run folder. By default, lookdown- and the file's name.
        path: Where a data set or a loaded detector is, as NAME=PATH. Repeatable.
        set: Replace a value, as in patches.small.steps=500. Repeatable.
        dry_run: Check the file and list the steps.
        copy_to: Only write a copy of the study file here, to edit.
        seed: Replace the study's seed.
    """
    if copy_to:
        show(lambda: str(lookdown.run(study, copy_to=copy_to)), "Saved {}.".format, json)
        return
    settings = {key: toml_value(value) for key, value in pairs(set, "--set").items()}
    options: dict[str, Any] = {"out": out, "path": pairs(path, "--path"), "set": settings, "seed": seed}
    options |= {"device": device, "dry_run": dry_run}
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
