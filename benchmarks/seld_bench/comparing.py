"""Two reports side by side. Times are shown, and only what every machine agrees on can fail."""

from collections.abc import Iterator
from dataclasses import dataclass

from seld_bench.report import Report, Row

_SIZE_GROWTH = 0.01
_F_LOSS, _LE_GROWTH = 0.005, 0.25


@dataclass(frozen=True)
class Change:
    subject: str
    figure: str
    before: float | None
    after: float | None
    regressed: bool = False


def _figures(row: Row) -> Iterator[tuple[str, float | None, float | None]]:
    """A name, a value, and how much it may rise or, if negative, fall."""
    size = row.size
    yield "file MB", size.file_megabytes, (size.file_megabytes or 0) * _SIZE_GROWTH
    yield "multiply-adds", size.update_macs, (size.update_macs or 0) * _SIZE_GROWTH
    yield "fused layers", size.fused_layers, 0
    yield "median ms", row.latency.median_ms, None
    for data, scores in row.accuracy.items():
        yield f"F on {data}", scores.F or 0.0, -_F_LOSS
        yield f"LE on {data}", scores.LE, _LE_GROWTH


def _by_title(report: Report) -> dict[str, Row]:
    return {f"{row.title} ({row.precision}, {row.backend})": row for row in report.rows}


def compare(before: Report, after: Report) -> list[Change]:
    """A model that the later run lacks on the CPU is a regression; another figure that it lacks is only shown."""
    rows = _by_title(after)
    changes = []
    for title, row in _by_title(before).items():
        if title not in rows:
            lost = row.group == "model" and row.backend == "cpu"
            changes.append(Change(title, "median ms", row.latency.median_ms, None, lost))
            continue
        values = {figure: value for figure, value, _ in _figures(rows[title])}
        for figure, old, allowed in _figures(row):
            if old is not None:
                new = values.get(figure)
                worse = (
                    new is not None
                    and allowed is not None
                    and (new - old < allowed if allowed < 0 else new - old > allowed)
                )
                changes.append(Change(title, figure, old, new, worse))
    return changes
