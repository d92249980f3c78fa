"""What made a sound, and where it came from. Start with `seld.load()`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from seld.errors import AudioError, BackendError, ModelError, SeldError, SettingsError

# ONNX Runtime reports to Microsoft from the moment that it is imported, unless this is set by then.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from seld.detector import Detector, load
    from seld.stream import Stream
    from seld.tracking.results import Detection, Event, Frame
else:

    def __getattr__(name):
        """Imported on first use, so that each command loads only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module 'seld' has no attribute '{name}'")
        home = {"Detector": "detector", "load": "detector", "Stream": "stream"}.get(name, "tracking.results")
        return getattr(import_module(f"seld.{home}"), name)

    def __dir__():
        return __all__


__all__ = [
    "AudioError",
    "BackendError",
    "Detection",
    "Detector",
    "Event",
    "Frame",
    "ModelError",
    "SeldError",
    "SettingsError",
    "Stream",
    "load",
]
