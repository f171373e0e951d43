"""`detect`."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from lookdown import progress
from lookdown.api.detect_inputs import InputClip, TimedScene, open_inputs
from lookdown.api.loading import opened_with
from lookdown.api.thresholds import own_threshold
from lookdown.defences.filtering import guard_of
from lookdown.detectors.inference import Inference, detect_scenes
from lookdown.detectors.matching import Matched, match_classes
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Detector
from lookdown.errors import LookdownError
from lookdown.options import ClassOptions, DetectorOptions, PixelOptions, Positive, check_options
from lookdown.passes.rows import DetectionRow, rows_of
from lookdown.passes.settings import TrackerGiven, TrackerSettings, tracker_settings
from lookdown.passes.track_files import track_files, writing_tracks
from lookdown.passes.tracker import UNTRACKED, Tracker, require_tracker
from lookdown.runs.atomic import check_writable, refuse_to_overwrite
from lookdown.runs.folder import reserved
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene

DEFAULT_OUT = Path("tracks")
_ALARM = "patch alarm"


class DetectOptions(DetectorOptions, ClassOptions, PixelOptions, total=False):
    """All that `detect` takes besides the detector and the files."""

    track: bool
    tracker: TrackerGiven
    frame_rate: Positive | None
    out: str | Path | None
    overwrite: bool


def detect(detector: Any, *files: Any, **options: Unpack[DetectOptions]) -> list[DetectionRow]:
    """Detections at or above the threshold: `image`, `bbox` (x, y, width, height), `score` and `class`.

    `files` are images, videos or folders, or pictures in memory: arrays, tensors and PIL images. An oriented
    detector's rows also have `oriented_box` and `corners`, and a video's have `frame` and `time_s`. A guarded
    detector's alarms follow its detections, with the class `patch alarm`.

    With `track`, rows have a `track_id`, and include the low-scored boxes that a track kept. `tracker` is a
    tracker's name or its settings. Each clip's tracks are written to the folder `out`.
    """
    return list(each_detection(detector, files, options))


def each_detection(detector: Any, files: Sequence[Any], options: DetectOptions) -> Iterator[DetectionRow]:
    """`detect`'s rows as they are made, so that video of any length takes the same memory."""
    check_options(options, DetectOptions)
    tracking = options.get("track", False) or options.get("tracker") is not None
    if options.get("out") and not tracking:
        raise LookdownError("--out is where --track writes its files. Add --track, or leave out --out.")
    settings = tracker_settings(options.get("tracker")) if tracking else None
    pictures, clips = open_inputs(files, options, tracking, options.get("frame_rate"))
    out = Path(options.get("out") or DEFAULT_OUT)
    with ExitStack() as held:
        if settings:
            require_tracker()
            for path in _checked_outputs(clips, out, options.get("overwrite", False)):
                held.enter_context(reserved(path))
        running = _Running.of(detector, options)
        yield from running.on_pictures(pictures)
        for clip in clips:
            yield from running.tracking(clip, settings, out) if settings else running.on_clip(clip)
            for note in clip.notes:
                progress.say(note)


def _checked_outputs(clips: Sequence[InputClip], out: Path, overwrite: bool) -> list[Path]:
    """Raise unless every clip's files can be written. Returns one file of each clip."""
    by_stem: dict[str, InputClip] = {}
    for clip in clips:
        namesake = by_stem.setdefault(clip.stem.casefold(), clip)
        if namesake is not clip:
            raise LookdownError(
                f"{namesake.path} and {clip.path} have the same name, so their tracks would too. "
                "Track them in two commands, each with its own --out."
            )
        for path in track_files(out, clip.stem):
            if not overwrite:
                refuse_to_overwrite(path)
            check_writable(path)
    return [track_files(out, clip.stem)[0] for clip in clips]


@dataclass(frozen=True)
class _Running:
    """A detector as the options describe it, with its guard if it has one."""

    detector: Matched
    inference: Inference
    threshold: float
    guard: Detector | None
    alarm_threshold: float

    @classmethod
    def of(cls, detector: Any, options: DetectOptions) -> _Running:
        opened, inference = opened_with(detector, options)
        threshold = own_threshold(opened, options.get("threshold"))
        matched = _with_classes(opened, options)
        guard, alarm_threshold = guard_of(opened) or (None, 1.0)
        return cls(matched, inference, threshold, guard.model if guard else None, alarm_threshold)

    def on_pictures(self, scenes: Sequence[Scene]) -> Iterator[DetectionRow]:
        each = progress.track(detect_scenes(self.detector, scenes, self.inference), "Detecting", len(scenes))
        for scene, found in zip(scenes, each, strict=True):
            yield from rows_of(scene.name, found.above(self.threshold), self.detector.classes)
        if self.guard:
            alarms = progress.track(self._alarms(scenes), "Looking for patches", len(scenes))
            yield from (row for rows in alarms for row in rows)

    def on_clip(self, clip: InputClip) -> Iterator[DetectionRow]:
        for _, rows in self._frames(clip, None):
            yield from rows

    def tracking(self, clip: InputClip, settings: TrackerSettings, out: Path) -> Iterator[DetectionRow]:
        tracker = Tracker(settings.for_threshold(self.threshold), clip.frames_a_second)
        tracks = 0
        with writing_tracks(out, clip.stem, clip.path.resolve().name, clip.frames_a_second) as write:
            for frame, rows in self._frames(clip, tracker):
                write(frame.pixels, frame.time_s, rows)
                tracks = max([tracks, *(row.get("track_id") or 0 for row in rows)])
                yield from rows
        saved = ", ".join(map(str, track_files(out, clip.stem)))
        progress.say(f"{clip.path}: {tracks} {'track' if tracks == 1 else 'tracks'}. Saved {saved}.")

    def _frames(
        self, clip: InputClip, tracker: Tracker | None
    ) -> Iterator[tuple[TimedScene, list[DetectionRow]]]:
        """Each frame with its rows. Only the frames of one batch are held."""
        waiting: deque[TimedScene] = deque()

        def scenes() -> Iterator[Scene]:
            for frame in clip.frames():
                waiting.append(frame)
                yield frame.scene

        each = detect_scenes(self.detector, scenes(), self.inference)
        for number, found in enumerate(progress.track(each, clip.stem, clip.count), 1):
            frame = waiting.popleft()
            ids = tracker.update(found) if tracker else np.full(len(found), UNTRACKED)
            shown = (found.scores >= self.threshold) | (ids != UNTRACKED)
            rows = rows_of(frame.scene.name, found[shown], self.detector.classes)
            track_ids = iter(ids[shown].tolist())
            for alarms in self._alarms([frame.scene]):
                rows += alarms
            for row in rows:
                row["frame"] = number
                row["time_s"] = frame.time_s
                if tracker:
                    # The alarms come last, and are part of no track.
                    track_id = next(track_ids, UNTRACKED)
                    row["track_id"] = None if track_id == UNTRACKED else track_id
            yield frame, rows

    def _alarms(self, scenes: Sequence[Scene]) -> Iterator[list[DetectionRow]]:
        if self.guard:
            for scene, found in zip(scenes, detect_scenes(self.guard, scenes, self.inference), strict=True):
                yield rows_of(scene.name, found.above(self.alarm_threshold), [_ALARM])


def _with_classes(opened: OpenDetector, options: ClassOptions) -> Matched:
    """Every class of the detector's, unless some are chosen. Merging keeps only its usual targets."""
    merge = options.get("merge_classes", False)
    asked = options.get("classes") or ([] if merge else opened.model.classes)
    nothing = select_classes(Dataset("the images", "images", [], [], [], labelled=False), None, merge)
    _, matched = match_classes(opened.model, opened.name, replace(nothing, asked_classes=list(asked)), {})
    if merge or matched.pairing.detector_left_out:
        progress.say(" ".join(matched.pairing.sentences()))
    return matched
