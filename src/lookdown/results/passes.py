"""The figures of whole passes, in which a tracker follows the detector's boxes from frame to frame."""

from typing import Literal

from lookdown.records import Record
from lookdown.results.scores import Measured


class TrackerUsed(Record, frozen=True):
    """The tracker's settings, with every default filled in."""

    tracker: Literal["bytetrack", "sort"]
    track_activation_threshold: float
    """The score at which a box can start a track."""
    high_conf_det_threshold: float
    """ByteTrack matches the boxes from this score up first, and then the rest."""
    lowest_score: float
    """Boxes below this score never reach the tracker."""
    minimum_consecutive_frames: int
    """A track is confirmed once it has had a box in this many frames in a row."""
    minimum_iou_threshold: float
    """The overlap that a box needs with a track's predicted place."""
    lost_track_buffer: int
    """How long a track outlives its last box, in thirtieths of a second."""


class TrackFigures(Measured, frozen=True):
    """How well targets were tracked. A target is tracked in a frame when a confirmed track's box fits it."""

    never_tracked: float | None
    """The share of targets that were tracked in no frame of their pass."""
    tracked_share: float | None
    """Of all the frames in which a target was in view, the share in which it was tracked."""
    time_to_first_track_s: float | None
    """From coming into view to being tracked: the mean over the targets that were tracked."""
    longest_gap_s: float | None
    """The longest that a target went untracked after its first track: the mean over those targets."""
    id_switches: float | None
    """How often a target passed from one track to another: the mean over those targets."""
    false_tracks: float | None
    """Confirmed tracks in each pass that lay on no target in most of their frames."""

    targets: int
    """A target counts once in each pass that has it in view for half a second."""
    passes: int
    sources: int
    """How many source scenes or clips the passes come from."""


class Passes(TrackFigures, frozen=True):
    """Whole passes under one treatment, beside what single frames of the same passes show."""

    missed_in_a_frame: float | None
    """The share of targets that the detector alone misses, at its threshold, in the average frame."""

    lost_in_a_frame: float | None = None
    """Of the targets found in a frame with no patch, the share not found in that frame with it."""
    lost_in_a_pass: float | None = None
    """Of the targets tracked in a pass with no patch, the share never tracked with it."""
    hidden_in_a_pass: float | None = None
    """The part of `lost_in_a_pass` that no confirmed track even touched."""
    added_false_tracks: float | None = None
    """False tracks beyond the clean passes', for each patch laid."""
    clean: TrackFigures | None = None
    """The same passes with no patch."""

    simulated: bool
    """True for passes made from stills, and false for the frames of labelled video."""
    seconds: float
    """The usual length of a pass."""
    frames_a_second: float
    camera: str | None
    """The simulated camera, if there was one."""
    tracker: TrackerUsed
