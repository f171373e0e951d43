"""For callers that have yet to move to `lookdown.acceleration`."""

from importlib import import_module

from lookdown.detectors.copying import frozen_copy as frozen_copy

fast_copy = import_module("lookdown.acceleration.fast_copy").fast_copy
