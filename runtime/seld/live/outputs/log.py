"""Events as text, on standard output or at the end of a file."""

import os
import sys
from pathlib import Path

from seld.live.outputs.background import Output
from seld.live.update import Update
from seld.outputs.destinations import Destination
from seld.outputs.events import TEXT_FORMATS


class Log(Output):
    """JSON lines announce starts and ends; the other formats have a row for each ended event."""

    def __init__(self, destination: Destination) -> None:
        self._format, self._path = TEXT_FORMATS[destination.format], destination.path
        self._with_starts = destination.format == "jsonl"
        self.name = str(self._path or "standard output")
        self._printed = False
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()  # a path that cannot be written is an error now

    def wants(self, update: Update) -> bool:
        return bool(update.ended or (self._with_starts and update.started))

    def send(self, update: Update) -> None:
        records = [record for record in update.records() if self._with_starts or record.pop("phase") == "end"]
        heading, rows = self._format.heading(records[0]), "".join(map(self._format.row, records))
        if self._path:
            _append(self._path, heading, rows)
        else:  # unbuffered, so that a reader who has stopped cannot block the exit
            _write(sys.stdout.fileno(), rows if self._printed else heading + rows)
            self._printed = True


def _write(descriptor: int, text: str) -> None:
    data = text.encode()
    while data:
        data = data[os.write(descriptor, data) :]


def _append(path: Path, heading: str, rows: str) -> None:
    """Opened each time, so that the file may be rotated. A full disk leaves no half row."""
    with path.open("ab", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        try:
            _write(file.fileno(), rows if size else heading + rows)
        except OSError:
            if path.is_file():
                file.truncate(size)
            raise
