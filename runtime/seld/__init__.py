"""What made a sound, and where it came from. Start with `seld.load()`."""

from seld.detector import Detector, load
from seld.errors import AudioError, BackendError, ModelError, SeldError, SettingsError
from seld.stream import Stream
from seld.tracking.results import Detection, Event, Frame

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
