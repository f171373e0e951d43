"""Scoring footage, a file at a time. A line for each frame goes to disk, so memory stays constant."""

import io
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from lookdown import progress
from lookdown.errors import LookdownError, import_extra
from lookdown.fieldwork.footage.boxes import Box, Subject
from lookdown.fieldwork.footage.clips import Unreadable
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.fieldwork.locating.fitting import PrintFitter
from lookdown.fieldwork.locating.locator import Locator
from lookdown.fieldwork.printing.artwork import random_control
from lookdown.fieldwork.scoring.annotated_video import AnnotatedVideo, discard_parts
from lookdown.fieldwork.scoring.annotating import annotated
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.fieldwork.scoring.frame_records import RECORDS, STILL, VIDEO, ClipRecord, ScoredClip
from lookdown.fieldwork.scoring.frame_scoring import FrameScorer, diagonal_px
from lookdown.patches.patch import Patch
from lookdown.records import Json
from lookdown.results.field import Role
from lookdown.runs.atomic import write_bytes, writing_to
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.own_output import JPEG_MARK

_CHECKPOINT = "checkpoint"


class ScoredFootage(NamedTuple):
    """The files that could be scored, and what the user should know about those and the others."""

    clips: list[ScoredClip]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class FootageScorer:
    """Locates the print in every frame of the footage, and scores one frame in `every`."""

    detectors: Sequence[FieldDetector]
    patch: Patch | None
    print_size_m: tuple[float, float] | None
    on_roof: bool
    every: int
    detector_gsd_m: float | None
    seed: int
    """The one that the control print was made with."""
    noun: str
    """What the annotated copies call the target."""

    def score_all(
        self, run: RunFolder, files: Sequence[FootageFile], boxes: Mapping[FootageFile, Sequence[Box]]
    ) -> ScoredFootage:
        """Each file is a step of the run. A broken one is noted, and does not cost the rest."""
        scored = ScoredFootage([], [])
        for file in files:
            if file.role is not Role.BARE:
                self._score_as_step(run, file, boxes.get(file, []), None, scored)
        if not any(clip.file.role is Role.PATCH for clip in scored.clips):
            raise LookdownError("\n".join(scored.notes))
        bare_files = [file for file in files if file.role is Role.BARE]
        if bare_files:
            diagonal_m = self._target_diagonal_m(scored.clips)
            for file in bare_files:
                self._score_as_step(run, file, boxes[file], diagonal_m, scored)
        return scored

    def _score_as_step(
        self,
        run: RunFolder,
        file: FootageFile,
        boxes: Sequence[Box],
        target_diagonal_m: float | None,
        scored: ScoredFootage,
    ) -> None:
        frame_scorer = FrameScorer(
            detectors=self.detectors,
            role=file.role,
            patch=self.patch,
            print_size_m=self.print_size_m,
            on_roof=self.on_roof,
            has_target_box=any(box.subject is Subject.TARGET for box in boxes),
            detector_gsd_m=self.detector_gsd_m,
            target_diagonal_m=target_diagonal_m,
        )
        try:
            # A box's line in its file does not change what is found.
            places = [box._replace(where="") for box in boxes]
            key = key_of(self._key(file), file.key(), places, target_diagonal_m)
            step = run.step("footage", key, file.name, partial(self._score_file, file, boxes, frame_scorer))
        except Unreadable as error:
            scored.notes.append(str(error))
            progress.say(f"Leaving out {file.name}.")
            return
        # Only now: until the step is recorded as whole, a resumed run needs these.
        Checkpoint(step.folder / _CHECKPOINT).discard()
        discard_parts(step.folder)
        record = ClipRecord.model_validate(step.result)
        scored.clips.append(ScoredClip(file, step.folder, record))
        scored.notes.extend(record.notes)
        for number in record.unused_boxes:
            scored.notes.append(f"{boxes[number].where} is past the end of {file.name}, and was not used.")

    def _key(self, file: FootageFile) -> str:
        """Everything besides the file and its boxes that decides its frames' records."""
        detectors = {each.name: (each.opened.key, each.record) for each in self.detectors}
        settings = self.print_size_m, self.on_roof, self.every, self.detector_gsd_m, self.seed, self.noun
        decoder = import_extra("av", "field").__version__ if file.is_video else version("pillow")
        libraries = decoder, import_extra("cv2", "field").__version__
        return key_of(list(detectors.items()), self.patch and self.patch.key, settings, libraries)

    def _target_diagonal_m(self, clips: Sequence[ScoredClip]) -> float | None:
        """How large the target is, from the frames that show it beside a print of known size."""
        diagonals_m = [
            diagonal_px(frame.target) * frame.gsd_m
            for clip in clips
            for frame in clip.frames()
            if frame.target and frame.gsd_m
        ]
        if diagonals_m:
            return statistics.median(diagonals_m)
        if self.detector_gsd_m:
            raise LookdownError(
                f"--detector-gsd takes the scale of the bare footage from the {self.noun}'s size, but no "
                f"frame shows both the print and the whole {self.noun}. Give a box for each in --boxes."
            )
        return None

    def _score_file(
        self, file: FootageFile, boxes: Sequence[Box], frame_scorer: FrameScorer, folder: Path
    ) -> Json:
        """Carries on from a checkpoint in `folder`, if there is one. Returns a `ClipRecord`."""
        clip = file.open()
        locator = Locator(file.role, boxes, self._fitter(file.role))
        checkpoint = Checkpoint(folder / _CHECKPOINT)
        saved = checkpoint.load() or {"frames": 0, "bytes": 0, "parts": 0, "locator": locator.state()}
        locator.restore(saved["locator"])
        video = AnnotatedVideo(folder, saved["parts"]) if file.is_video else None
        frames_done = saved["frames"]

        def state() -> Json:
            if video:
                video.end_part()
            parts = video.parts if video else 0
            return {
                "frames": frames_done,
                "bytes": _sync(records),
                "parts": parts,
                "locator": locator.state(),
            }

        # Frames that were done are decoded again, since a seek would lose their count.
        remaining = (frame for frame in clip.frames() if frame.number >= saved["frames"])
        with writing_to(folder), (folder / RECORDS).open("ab") as records:
            records.truncate(saved["bytes"])
            for frame in progress.track(
                remaining, file.name, clip.count, frames_done, show_eta=file.is_video
            ):
                pixels = frame.pixels()
                located = locator.locate(frame, pixels)
                if frame.number % self.every == 0:
                    scored = frame_scorer.score(frame, pixels, located)
                    records.write(scored.record.model_dump_json().encode() + b"\n")
                    picture = annotated(frame, pixels, file.role, located, scored.seen, self.noun)
                    if video:
                        video.add(picture, frame.time_s)
                    # A video's still is the first frame in which the print was found.
                    if video is None or (located.by and not (folder / STILL).exists()):
                        _save_still(picture, folder / STILL)
                frames_done = frame.number + 1
                checkpoint.save_if_due(state)
            _sync(records)
            if video:
                video.join(folder / VIDEO)
        return ClipRecord(
            decoded=frames_done,
            frames_a_second=clip.frames_a_second,
            taken_s=clip.taken_s,
            notes=clip.notes,
            unused_boxes=locator.unused_boxes,
        ).as_json()

    def _fitter(self, role: Role) -> PrintFitter:
        pixels = self.patch.pixels if self.patch else None
        if self.print_size_m is None:
            aspect = None if pixels is None else pixels.shape[1] / pixels.shape[0]
            return PrintFitter(aspect, pixels if role is Role.PATCH else None)
        width_m, height_m = self.print_size_m
        if pixels is not None and role is Role.CONTROL:
            # As `print` makes it. Any other control will not look like this, and is fitted by its edges.
            pixels = random_control(pixels, 1000 * width_m, 1000 * height_m, self.seed)
        return PrintFitter(width_m / height_m, pixels)


def _save_still(picture: np.ndarray, path: Path) -> None:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=85, comment=JPEG_MARK)
    write_bytes(path, file.getvalue())


def _sync(file: BinaryIO) -> int:
    """Make sure that all of it is on the disk, and give its length."""
    file.flush()
    os.fsync(file.fileno())
    return os.fstat(file.fileno()).st_size
