"""Importing and calling Ultralytics so that it installs nothing, sends nothing and changes nothing."""

import contextlib
import functools
import importlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from types import ModuleType

import numpy as np
import torch
from PIL import Image

from lookdown.errors import import_extra


@functools.cache
def import_ultralytics() -> ModuleType:
    """The library, with its automatic installs, its telemetry and its printing turned off."""
    os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_VERBOSE="false")
    with process_state_kept(), contextlib.redirect_stdout(sys.stderr):
        import_extra("ultralytics.nn.tasks", "ultralytics")
    ultralytics = sys.modules["ultralytics"]
    ultralytics.utils.checks.AUTOINSTALL = False  # The caller may have imported it first.
    logging.getLogger("ultralytics").handlers.clear()  # Its handler writes to standard output.
    return ultralytics


def import_openvino() -> ModuleType:
    """OpenVINO reports each import online, unless its telemetry package seems to be missing."""
    telemetry = sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        return importlib.import_module("openvino")
    finally:
        if telemetry is None:
            del sys.modules["openvino_telemetry"]


@contextlib.contextmanager
def process_state_kept() -> Iterator[None]:
    """Undoes what Ultralytics changes in the whole process: functions, thread counts and the environment."""
    cv2 = import_extra("cv2", "ultralytics")
    environment = dict(os.environ)
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    save, open_image = torch.save, Image.open
    try:
        with warnings.catch_warnings(), np.printoptions():
            yield
    finally:
        torch.save, Image.open = save, open_image
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        torch.set_printoptions(profile="default")
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)
