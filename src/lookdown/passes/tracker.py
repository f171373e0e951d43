"""A real tracker, from Roboflow's `trackers`: ByteTrack (Zhang et al. 2022) or SORT (Bewley et al. 2016)."""

import math
import warnings
from types import ModuleType

import numpy as np

from lookdown.errors import import_extra
from lookdown.results.passes import TrackerUsed
from lookdown.scenes.detections import Detections

UNTRACKED = 0
"""The id of a box that is part of no confirmed track. Tracks count from 1, as MOT's files do."""
_BUFFER_FRAMES_A_SECOND = 30


def require_tracker() -> ModuleType:
    """Import the tracker's library, or say how to install it. Call it before any long work."""
    with warnings.catch_warnings():
        # supervision warns that it draws more slowly without OpenCV. We draw nothing with it.
        warnings.simplefilter("ignore")
        return import_extra("trackers", "track")


class Tracker:
    """Follows the boxes of one clip. It matches upright boxes, whatever their classes."""

    def __init__(self, settings: TrackerUsed, frames_a_second: float) -> None:
        library = require_tracker()
        self._supervision = import_extra("supervision", "track")
        self._lowest_score = settings.lowest_score
        self._ids: dict[int, int] = {}
        """From the library's ids, which run on from one clip to the next, to ours."""
        # The library rounds the buffer down to whole frames, and keeps no track at all if that leaves none.
        buffer_frames = math.ceil(settings.lost_track_buffer * frames_a_second / _BUFFER_FRAMES_A_SECOND)
        shared = {
            "frame_rate": _BUFFER_FRAMES_A_SECOND,
            "lost_track_buffer": max(buffer_frames, 1),
            "track_activation_threshold": settings.track_activation_threshold,
            "minimum_consecutive_frames": settings.minimum_consecutive_frames,
            "minimum_iou_threshold": settings.minimum_iou_threshold,
        }
        if settings.tracker == "sort":
            self._tracker = library.SORTTracker(**shared)
        else:
            self._tracker = library.ByteTrackTracker(
                **shared, high_conf_det_threshold=settings.high_conf_det_threshold
            )

    def update(self, found: Detections) -> np.ndarray:
        """Take the next frame's boxes, low-scored ones included, and give the track id of each."""
        rows = np.flatnonzero(found.scores >= self._lowest_score)
        # The library returns boxes in another order. It takes no notice of classes, so they carry the rows.
        answer = self._tracker.update(
            self._supervision.Detections(found.boxes[rows], confidence=found.scores[rows], class_id=rows)
        )
        ids = np.full(len(found), UNTRACKED)
        if len(answer):
            for row, own_id in zip(answer.class_id.tolist(), answer.tracker_id.tolist(), strict=True):
                if own_id >= 0:
                    ids[row] = self._ids.setdefault(own_id, len(self._ids) + 1)
        return ids
