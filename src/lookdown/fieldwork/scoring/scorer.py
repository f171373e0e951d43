"""Scoring one file, a frame at a time. A line for each frame goes to disk, so memory stays constant."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from lookdown import progress
from lookdown.errors import LookdownError
from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.boxes import Box
from lookdown.fieldwork.footage.clips import Clip, Frame, Unreadable
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.fieldwork.locating.fitting import Likeness
from lookdown.fieldwork.locating.locator import Located, Locator
from lookdown.fieldwork.printing.artwork import random_control
from lookdown.fieldwork.scoring.annotated_video import Reel, discard_parts
from lookdown.fieldwork.scoring.annotating import annotated
from lookdown.fieldwork.scoring.judging import Verdict, Watcher, judge_frame
from lookdown.fieldwork.scoring.views import Views, views_of, window_around
from lookdown.patches.patch import Patch
from lookdown.runs.atomic import write_bytes, writing_to
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder, Step
from lookdown.runs.keys import key_of
from lookdown.scenes.resampling import SAME_RESOLUTION

Record = dict[str, Any]
STILL, VIDEO = "still.jpg", "annotated.mp4"
_RECORDS, _CHECKPOINT = "frames.jsonl", "checkpoint"


@dataclass(frozen=True)
class FootageScorer:
    watchers: Sequence[Watcher]
    patch: Patch | None
    size_m: tuple[float, float] | None
    on_roof: bool
    every: int
    detector_gsd_m: float | None
    seed: int

    def score_all(
        self, run: RunFolder, takes: Sequence[FootageFile], boxes: dict[FootageFile, list[Box]]
    ) -> tuple[list[tuple[FootageFile, Step]], list[str]]:
        """Each file is a step of the run. A broken one is noted, and does not cost the rest."""
        key = key_of(
            {each.name: each.described for each in self.watchers},
            self.patch and self.patch.key,
            (self.size_m, self.on_roof, self.every, self.detector_gsd_m, self.seed),
        )
        scored, notes = [], []
        for take in takes:
            own = boxes.get(take, [])
            try:
                take_key = key_of(key, take.key(), [box._replace(where="") for box in own])
                step = run.step("footage", take_key, take.name, partial(self._score, take, own))
            except Unreadable as error:
                notes.append(str(error).replace(str(take.path), take.name))
                progress.say(f"Leaving out {take.name}.")
                continue
            # Only now: until the step is recorded as whole, a resumed run needs these.
            Checkpoint(step.folder / _CHECKPOINT).discard()
            discard_parts(step.folder)
            scored.append((take, step))
            notes += step.result["notes"]
        if not any(take.role == "patch" for take, _ in scored):
            raise LookdownError("\n".join(notes))
        return scored, notes

    def _score(self, take: FootageFile, boxes: Sequence[Box], folder: Path) -> dict[str, Any]:
        """Carries on from a checkpoint in `folder`. Returns JSON about the file as a whole."""
        clip, locator = take.open(), Locator(take.role, boxes, self._likeness(take))
        checkpoint = Checkpoint(folder / _CHECKPOINT)
        done = checkpoint.load() or {"frames": 0, "bytes": 0, "parts": 0, "locator": locator.state()}
        locator.restore(done["locator"])
        reel = Reel(folder, done["parts"]) if take.is_video else None
        has_vehicle = any(box.what == "vehicle" for box in boxes)
        with writing_to(folder), (folder / _RECORDS).open("ab") as records:
            records.truncate(done["bytes"])

            def state() -> dict[str, Any]:
                if reel:
                    reel.end_part()
                parts = reel.parts if reel else 0
                return {
                    "frames": count,
                    "bytes": _synced(records),
                    "parts": parts,
                    "locator": locator.state(),
                }

            count = done["frames"]
            for frame in _remaining(take, clip, count):
                pixels = frame.pixels()
                located, count = locator.locate(frame, pixels), frame.number + 1
                if frame.number % self.every == 0:
                    record, filmed = self._scored(take, frame, pixels, located, has_vehicle)
                    records.write(json.dumps(record).encode() + b"\n")
                    _keep(annotated(frame, pixels, located, filmed), frame, located, reel, folder)
                checkpoint.save_if_due(state)
            state()
            if reel:
                reel.join(folder / VIDEO)
        unused = [f"{box.where} is past the end of {take.name}, and was not used." for box in locator.unused]
        return {"decoded": count, "taken_s": clip.taken_s, "notes": clip.notes + unused}

    def _likeness(self, take: FootageFile) -> Likeness:
        pixels = self.patch.pixels if self.patch else None
        if not (shape := self.size_m or (pixels is not None and pixels.shape[1::-1])):
            return Likeness(None, None)
        if pixels is not None and take.role == "control":
            # As `print` makes it. Any other control will not look like this, and is fitted by its edges.
            pixels = self.size_m and random_control(pixels, 1000 * shape[0], 1000 * shape[1], self.seed)
        return Likeness(shape[0] / shape[1], pixels)

    def _scored(
        self, take: FootageFile, frame: Frame, pixels: np.ndarray, located: Located, has_vehicle: bool
    ) -> tuple[Record, dict[str, Verdict]]:
        """The frame's record, and each detector's verdict on it as it was filmed."""
        record: Record = {"frame": frame.number, "time_s": frame.time_s, "height_m": frame.height_m}
        record |= {"found_by": located.by, "scores": {}}
        outline, filmed = located.patch, dict[str, Verdict]()
        if outline is None:
            return record, filmed
        side_px = outlines.area(outline) ** 0.5
        gsd_m = float(np.sqrt(np.prod(self.size_m))) / side_px if self.size_m else None
        record |= {"outline": outline.round(2).tolist(), "side_px": round(side_px, 2), "gsd_m": gsd_m}
        views = self._views(take, pixels, located, gsd_m)
        for watcher in self.watchers:
            shown = views[watcher.context_px]
            found = watcher.detect(shown)
            verdicts = {
                name: judge_frame(found[name], outline, located.vehicle, self.on_roof or located.carried)
                for name in found
            }
            if has_vehicle and located.vehicle is None:
                # Lost, or cut by the frame's edge. It is not judged, but a box on it is still no false alarm.
                verdicts = {name: each._replace(vehicle=None, score=None) for name, each in verdicts.items()}
            filmed[watcher.name] = verdicts["filmed"]._replace(
                window=shown.window if watcher.context_px else None
            )
            record["scores"][watcher.name] = {
                name if take.role == "patch" else "control": [
                    int(each.on_print.sum()),
                    each.vehicle,
                    each.score,
                ]
                for name, each in verdicts.items()
            }
        return record, filmed

    def _views(
        self, take: FootageFile, pixels: np.ndarray, located: Located, gsd_m: float | None
    ) -> dict[int | None, Views]:
        """For each amount of context that a detector needs. A frame is never enlarged."""
        assert located.patch is not None
        shrink = self.detector_gsd_m / gsd_m if self.detector_gsd_m and gsd_m else 1
        shrink = shrink if shrink > SAME_RESOLUTION else 1
        scored = np.append(located.patch, [] if located.vehicle is None else located.vehicle).reshape(-1, 2)
        windows = {
            context_px: window_around(pixels, scored, shrink, context_px) if context_px else None
            for context_px in {watcher.context_px for watcher in self.watchers}
        }
        return {
            context_px: views_of(pixels, located.patch, shrink, take.role == "patch", self.patch, window)
            for context_px, window in windows.items()
        }


def records_in(folder: Path) -> Iterator[Record]:
    """`scores` holds false alarms, the vehicle's outcome and its score, by detector and then by view."""
    with (folder / _RECORDS).open("rb") as file:
        yield from map(json.loads, file)


def _remaining(take: FootageFile, clip: Clip, done: int) -> Iterator[Frame]:
    """Frames that were done are decoded again, since a seek would lose their count."""
    frames = (frame for frame in clip.frames() if frame.number >= done)
    return progress.track(frames, take.name, clip.count, done, show_eta=take.is_video)


def _keep(picture: np.ndarray, frame: Frame, located: Located, reel: Reel | None, folder: Path) -> None:
    """A video's still is the first frame in which the print was found."""
    if reel:
        reel.add(picture, frame.time_s)
    if reel is None or (located.by and not (folder / STILL).exists()):
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "JPEG", quality=85)
        write_bytes(folder / STILL, file.getvalue())


def _synced(file: BinaryIO) -> int:
    file.flush()
    os.fsync(file.fileno())
    return os.fstat(file.fileno()).st_size
