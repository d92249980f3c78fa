"""Events as lines of text."""

import csv
import io
import json
import math
from collections.abc import Iterable

from seld.outputs.text import printable, spreadsheet_text
from seld.tracking.results import Event

Record = dict[str, str | float | None]


def rounded(value: float, digits: int = 1) -> float | None:
    return None if math.isnan(value) else round(value, digits)


def event_record(file: str, event: Event) -> Record:
    return {
        "file": file,
        "class": event.label,
        "start": event.start,
        "end": rounded(event.end),
        "azimuth": rounded(event.azimuth),
        "elevation": rounded(event.elevation),
        "spread": rounded(event.spread),
        "confidence": round(event.confidence, 3),
        "track": event.track,
        **({} if event.distance is None else {"distance": round(event.distance, 2)}),
    }


def _shown(record: Record, field: str, style: str) -> str:
    text = "-" if record[field] is None else format(record[field], style)
    return "0" if text == "-0" else text


class TextFormat:
    """Rows for records. The heading is made from a record too, for its fields."""

    def heading(self, record: Record) -> str:
        return ""

    def row(self, record: Record) -> str:
        raise NotImplementedError


class JsonLines(TextFormat):
    def row(self, record: Record) -> str:
        return json.dumps(record) + "\n"


def _cells(values: Iterable[object], separator: str) -> str:
    line = io.StringIO()
    cells = (spreadsheet_text(value) if isinstance(value, str) else value for value in values)
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(cells)
    return line.getvalue()


class Csv(TextFormat):
    def heading(self, record: Record) -> str:
        return _cells(record, ",")

    def row(self, record: Record) -> str:
        return _cells(record.values(), ",")


class Audacity(TextFormat):
    def row(self, record: Record) -> str:
        label = f"{printable(str(record['class']))} at {_shown(record, 'azimuth', '.0f')}"
        return f"{record['start']}\t{record['end']}\t{label}\n"


class Raven(TextFormat):
    _FIELDS = ("azimuth", "elevation", "spread", "confidence")

    def heading(self, record: Record) -> str:
        names = ("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)")
        return _cells((*names, "Annotation", *map(str.title, self._FIELDS)), "\t")

    def row(self, record: Record) -> str:
        place = (int(record["track"] or 0) + 1, "Spectrogram 1", 1, record["start"], record["end"], 0, 8_000)
        return _cells((*place, record["class"], *(record[field] for field in self._FIELDS)), "\t")


class Table(TextFormat):
    """Columns of fixed width, so that rows can appear as they are found."""

    _COLUMNS = {
        "start": (">8", ".1f"),
        "end": (">8", ".1f"),
        "class": ("<16", "s"),
        "azimuth": (">7", ".0f"),
        "elevation": (">9", ".0f"),
        "spread": (">6", ".0f"),
        "confidence": (">10", ".2f"),
        "track": (">5", "d"),
        "distance": (">8", ".1f"),
        "utc": ("", "s"),
    }

    def heading(self, record: Record) -> str:
        return "  ".join(format(field, place) for field, (place, _) in self._COLUMNS.items() if field in record) + "\n"

    def row(self, record: Record) -> str:
        columns = ((field, *styles) for field, styles in self._COLUMNS.items() if field in record)
        return (
            "  ".join(format(printable(_shown(record, field, style)), place) for field, place, style in columns) + "\n"
        )


TEXT_FORMATS = {"table": Table(), "jsonl": JsonLines(), "csv": Csv(), "audacity": Audacity(), "raven": Raven()}
