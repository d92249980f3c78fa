"""Listening until told to stop, through whatever happens to the microphone."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from seld.arrays.plausibility import Plausibility
from seld.conventions import Floats
from seld.detector import Detector
from seld.live.sources import Interruption, Source
from seld.live.systemd import tell_systemd
from seld.live.update import Update
from seld.outputs.text import printable
from seld.tracking.results import Detection, Event, Frame

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 1.0
_UNKNOWN_SPREAD = 180.0


class Sensor:
    """Turns sources into updates. The clock and the track numbers run on from one source to the next."""

    def __init__(self, detector: Detector, publish: Callable[[Update], None]) -> None:
        self._detector, self._publish = detector, publish
        self.stop = threading.Event()
        self._seconds, self._epoch = 0.0, time.time()
        self._heard = time.monotonic()
        self._tracks = self._overruns = 0
        self._trouble = ""

    def run(self, open_source: Callable[[], Source]) -> None:
        """Until the source ends or `stop` is set. An interrupted source is opened again."""
        while not self.stop.is_set():
            try:
                with closing(open_source()) as source:
                    self._listen(source)
                return
            except Interruption as error:
                self._report(str(error))
                self.stop.wait(_RETRY_SECONDS)

    def idle(self, reason: str) -> None:
        self._report(reason)
        self.stop.wait()

    def _report(self, trouble: str) -> None:
        self._set_trouble(trouble)
        self._publish(Update("", self._seconds, self._epoch, trouble, self._overruns))

    def _set_trouble(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            _log.info("%s", trouble or "the audio is fine again")
            tell_systemd(f"STATUS={printable(trouble) or 'listening'}")

    def _listen(self, source: Source) -> None:
        stream = self._detector.stream(source.sample_rate, source.array)
        judge = Plausibility(source.array, source.sample_rate)
        # After an outage, the clock has run on.
        offset = round(self._seconds + (time.monotonic() - self._heard if self._trouble else 0), 1)
        first_track, samples = self._tracks, 0
        latest: tuple[Detection, ...] = ()

        def place(event: Event) -> Event:
            start, end = (round(offset + edge, 1) for edge in (event.start, event.end))
            spread = _UNKNOWN_SPREAD if self._trouble else event.spread
            return replace(event, start=start, end=end, spread=spread, track=first_track + event.track)

        def publish(frames: list[Frame], audio: Floats | None) -> None:
            nonlocal latest
            latest = frames[-1].detections if frames else latest
            started = []
            for frame in frames:
                for found in frame.detections:
                    if first_track + found.track == self._tracks:  # tracks are numbered as they start
                        self._tracks += 1
                        where = (found.azimuth, found.elevation, found.spread)
                        started.append(
                            place(
                                Event(
                                    found.label,
                                    frame.time,
                                    math.nan,
                                    *where,
                                    found.confidence,
                                    found.track,
                                    found.distance,
                                )
                            )
                        )
            self._publish(
                Update(
                    source.name,
                    self._seconds,
                    self._epoch,
                    self._trouble,
                    self._overruns,
                    audio,
                    source.sample_rate,
                    () if self._trouble or audio is None else latest,
                    stream.scores,
                    started,
                    [place(event) for frame in frames for event in frame.ended],
                )
            )

        try:
            while not self.stop.is_set() and (block := source.read()):
                if not samples:
                    self._set_trouble("")
                    _log.info("listening to %s at %d Hz", source.name, source.sample_rate)
                    tell_systemd("READY=1")
                tell_systemd("WATCHDOG=1")
                frames = []
                if block.lost:  # silence takes its place, so that the clock stays true
                    self._overruns += 1
                    _log.info("overrun: %.1f s of audio were lost", block.lost / source.sample_rate)
                    frames = stream.push(np.broadcast_to(np.float32(0), (block.lost, source.array.width)))
                self._epoch = block.when - offset - (samples + block.lost) / source.sample_rate
                self._heard = time.monotonic()
                samples += block.lost + len(block.samples)
                self._seconds = offset + samples / source.sample_rate
                judge.hear(block.samples)
                if judge.due:
                    self._set_trouble(judge.problem() or "")
                publish(frames + stream.push(block.samples), block.samples)
        finally:
            publish(stream.flush(), None)
