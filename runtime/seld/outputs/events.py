"""Events as a table, JSON lines or CSV."""

import csv
import json
import math
from collections.abc import Callable
from typing import Protocol, TextIO

from seld.outputs.text import printable, spreadsheet_text
from seld.tracking.results import Event


def event_record(file: str, event: Event) -> dict[str, object]:
    return {
        "file": file,
        "class": event.label,
        "start": event.start,
        "end": event.end,
        "azimuth": round(event.azimuth, 1),
        "elevation": round(event.elevation, 1),
        "spread": None if math.isnan(event.spread) else round(event.spread, 1),
        "confidence": round(event.confidence, 3),
        "track": event.track,
        **({} if event.distance is None else {"distance": round(event.distance, 2)}),
    }


class EventWriter(Protocol):
    def write(self, file: str, event: Event) -> None: ...

    def end_file(self, file: str) -> None:
        """All of a file's events have been written."""


class JsonLinesWriter(EventWriter):
    def __init__(self, output: TextIO, distance: bool) -> None:
        self._output = output

    def write(self, file: str, event: Event) -> None:
        print(json.dumps(event_record(file, event)), file=self._output, flush=True)


class CsvWriter(EventWriter):
    def __init__(self, output: TextIO, distance: bool) -> None:
        self._output = output
        self._rows = csv.writer(output, lineterminator="\n")
        self._rows.writerow(event_record("", Event("", 0, 0, 0, 0, 0, 0, 0, 0 if distance else None)))

    def write(self, file: str, event: Event) -> None:
        values = event_record(file, event).values()
        self._rows.writerow(spreadsheet_text(value) if isinstance(value, str) else value for value in values)
        self._output.flush()


class TableWriter(EventWriter):
    """Columns of fixed width, so that rows can appear as they are found."""

    _ROW = "{:>8} {:>8}  {:<16} {:>7} {:>9} {:>6} {:>10} {:>5}"

    def __init__(self, output: TextIO, distance: bool) -> None:
        self._output = output
        self._row = self._ROW + " {:>8}" * distance
        self._file: str | None = None

    def write(self, file: str, event: Event) -> None:
        if file != self._file:
            self._file = file
            heading = self._row.format(
                "start", "end", "class", "azimuth", "elevation", "spread", "confidence", "track", "distance"
            )
            print(printable(file), heading, sep="\n", file=self._output)
        angles = (
            "-" if math.isnan(angle) else round(angle) for angle in (event.azimuth, event.elevation, event.spread)
        )
        times = (f"{time:.1f}" for time in (event.start, event.end))
        row = self._row.format(
            *times,
            printable(event.label),
            *angles,
            f"{event.confidence:.2f}",
            event.track,
            f"{event.distance or 0:.1f}",
        )
        print(row, file=self._output, flush=True)

    def end_file(self, file: str) -> None:
        if file != self._file:
            print(f"{printable(file)}: no events", file=self._output, flush=True)
        self._file = None


WRITERS: dict[str, Callable[[TextIO, bool], EventWriter]] = {
    "table": TableWriter,
    "jsonl": JsonLinesWriter,
    "csv": CsvWriter,
}
