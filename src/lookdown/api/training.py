"""`train`."""

from pathlib import Path
from typing import Any, Unpack

from lookdown import progress
from lookdown.api.inspecting import load_data
from lookdown.api.options import DataOptions
from lookdown.detectors.hardware import choose_device
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.storage import CARD, read_card
from lookdown.detectors.training_job import TrainingJob
from lookdown.runs.atomic import refuse_to_overwrite
from lookdown.runs.folder import exclusive
from lookdown.scenes.opening import check_images
from lookdown.scenes.splits import split
from lookdown.validation import checked


def train(
    data: str | Path,
    *,
    out: str | Path,
    model: str = "dense",
    start: str | Path | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    crop: int | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Train or fine-tune a detector into the folder `out`, and return its card. The same call resumes."""
    budget = {"steps": steps, "epochs": epochs, "batch": batch, "rate": rate, "crop_px": crop}
    training = checked(Training, model=model, start=start and str(start), seed=seed, **budget)
    folder, target = Path(out), choose_device(device)
    dataset = load_data(data, **options)
    splits = split(dataset)
    job = TrainingJob(training, dataset, splits.train, splits.validation)
    check_images(splits.train + splits.validation)
    if (folder / CARD).exists() and not overwrite:
        if read_card(folder)["training"]["key"] == job.key:
            progress.say(f"{folder} already holds this detector.")
            return read_card(folder)
        refuse_to_overwrite(folder)
    progress.say(f"Training {model} on {len(splits.train)} images for {job.recipe.steps} steps.")
    with exclusive(folder / ".lock", folder):
        job.run(folder, target)
    return read_card(folder)
