"""For callers that have yet to move to `lookdown.acceleration`."""

from importlib import import_module

gradient_within = import_module("lookdown.acceleration.windowed_backward").gradient_within
