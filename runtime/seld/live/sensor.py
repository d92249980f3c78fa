"""Listening until told to stop, through whatever happens to the microphone."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from seld.detector import Detector
from seld.errors import AudioError
from seld.live.microphone import Microphone
from seld.tracking.results import Event, Frame

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 1.0


def tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


class Sensor:
    """`report` gets each event as it ends, with the Unix time of its start. Event times count from `run`."""

    def __init__(
        self, detector: Detector, device: str, sample_rate: int | None, report: Callable[[Event, float], None]
    ) -> None:
        self._detector, self._device, self._sample_rate, self._report = detector, device, sample_rate, report
        self.stop = threading.Event()
        self._tracks = 0
        self._trouble = ""

    def run(self) -> None:
        started = time.monotonic()
        while not self.stop.is_set():
            try:
                with Microphone(self._device, self._sample_rate) as microphone:
                    self._listen(microphone, time.monotonic() - started)
            except AudioError as error:
                if str(error) != self._trouble:
                    self._trouble = str(error)
                    _log.info("%s; trying again", error)
                    tell_systemd(f"STATUS={error}")
                self.stop.wait(_RETRY_SECONDS)

    def _listen(self, microphone: Microphone, offset: float) -> None:
        stream, first_track = self._detector.stream(microphone.sample_rate), self._tracks
        heard = origin = 0.0

        def emit(frames: Iterable[Frame]) -> None:
            for event in (event for frame in frames for event in frame.ended):
                start, end = (round(offset + edge, 1) for edge in (event.start, event.end))
                self._tracks = max(self._tracks, first_track + event.track + 1)
                self._report(
                    replace(event, start=start, end=end, track=first_track + event.track), origin + event.start
                )

        try:
            while not self.stop.is_set():
                when, block = microphone.read()
                if not heard:
                    self._trouble = ""
                    _log.info("listening to %s at %d Hz", self._device, microphone.sample_rate)
                    tell_systemd("READY=1\nSTATUS=listening")
                tell_systemd("WATCHDOG=1")
                origin = when - heard  # from the latest block, so that the sound card's clock cannot drift from UTC
                heard += len(block) / microphone.sample_rate
                emit(stream.push(block))
        finally:
            emit(stream.flush())
