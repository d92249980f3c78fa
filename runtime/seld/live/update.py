"""What the sensor tells its outputs, about ten times a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from seld.conventions import Floats
from seld.outputs.events import Record, event_record
from seld.tracking.results import Detection, Event


@dataclass(frozen=True)
class Update:
    """Times are seconds on the sensor's clock, which starts with the program and never skips."""

    source: str
    seconds: float  # at the end of `audio`
    epoch: float  # the Unix time of second 0, by the latest audio
    trouble: str = ""  # why the sensor is unhealthy
    overruns: int = 0
    audio: Floats | None = None  # as captured
    sample_rate: int = 0
    detections: Sequence[Detection] = ()  # of the latest frame
    scores: Sequence[float] = ()  # the best of each class, whatever the thresholds
    started: Sequence[Event] = ()  # their `end` is NaN
    ended: Sequence[Event] = ()

    def utc(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(self.epoch + seconds, timezone.utc)

    def records(self) -> Iterator[Record]:
        for phase, events in (("start", self.started), ("end", self.ended)):
            for event in events:
                utc = self.utc(event.start).isoformat(timespec="milliseconds")
                yield {**event_record(self.source, event), "phase": phase, "utc": utc}
