"""What the detector reports. Seconds and degrees; azimuth is 0 in front and +90 to the left."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from seld.conventions import FRAMES_PER_SECOND


class Detection(Struct, frozen=True):
    """One source in one frame."""

    label: str
    class_index: int
    azimuth: float
    elevation: float  # NaN from a flat array
    spread: float  # the radius that holds the true direction 90% of the time; NaN if never calibrated
    confidence: float
    track: int  # the same for every frame of one event
    distance: float | None = None  # metres, from a model that gives it


class Event(Struct, frozen=True):
    """One source from its start to its end. For a moving one, `spread` covers the path."""

    label: str = field(name="class")
    start: float
    end: float
    azimuth: float
    elevation: float
    spread: float
    confidence: float
    track: int
    distance: float | None = None


class Frame(Struct, frozen=True):
    """What sounds during 100 ms, and the events that are now known to be over."""

    index: int
    detections: tuple[Detection, ...] = ()
    ended: tuple[Event, ...] = ()

    @property
    def time(self) -> float:
        return self.index / FRAMES_PER_SECOND


def events_in_order(frames: Iterable[Frame]) -> Iterator[Event]:
    """A whole stream's events by start time, each as soon as all earlier ones have ended."""
    waiting: dict[int, Event] = {}
    due = 0  # tracks are numbered as they start
    for frame in frames:
        for event in frame.ended:
            waiting[event.track] = event
        while due in waiting:
            yield waiting.pop(due)
            due += 1
