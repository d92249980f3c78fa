"""Each output on a thread of its own, so that a slow or dead one never stalls the audio."""

import logging
import queue
import threading

from seld.live.update import Update

_log = logging.getLogger(__name__)
_QUEUED_UPDATES = 200
_CLOSING_SECONDS = 5.0


class Output:
    name: str

    def wants(self, update: Update) -> bool:
        return True

    def send(self, update: Update) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Called on the output's thread, after its last update."""


class Background:
    """A full queue drops updates, unless the source is `patient` and can wait."""

    def __init__(self, output: Output, patient: bool = False) -> None:
        self.name, self._output, self._patient = output.name, output, patient
        self.dropped = 0
        self.failure: Exception | None = None
        self._updates: queue.Queue[Update | None] = queue.Queue(_QUEUED_UPDATES + 1)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def offer(self, update: Update) -> None:
        if not self._output.wants(update):
            return
        if self._patient or self._updates.qsize() < _QUEUED_UPDATES:  # the last place is for closing
            self._updates.put(update)
        else:
            self.dropped += 1
            if self.dropped & (self.dropped - 1) == 0:  # ever more seldom
                _log.info("%s is not keeping up; %d updates dropped", self.name, self.dropped)

    def _work(self) -> None:
        while update := self._updates.get():
            try:
                self._output.send(update)
            except Exception as error:  # whatever it is, later updates may succeed
                self.dropped += 1
                if str(error) != str(self.failure):
                    _log.info("%s failed: %s", self.name, error)
                self.failure = error
        self._output.close()

    def close(self) -> None:
        self._updates.put(None)
        self._thread.join(None if self._patient else _CLOSING_SECONDS)
