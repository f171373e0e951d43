"""Judging a whole pass: the frames of an overflight, seen by a detector and remembered by a tracker."""
