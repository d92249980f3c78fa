"""Reading DCASE label files of every year."""

from pathlib import Path

import numpy as np

from seld.conventions import FRAMES_PER_SECOND, Floats, Integers, normalized, to_vectors
from seld.errors import LabelError
from seld.files import find_files
from seld.model.info import MOST_CLASSES
from seld.scoring.labels import Labels
from seld.scoring.layouts import TAU_2019_CLASSES, LayoutName, find_columns
from seld.scoring.table import Table, read_table

_MOST_FRAMES = 100_000_000  # 115 days
_MOST_EVENT_FRAMES = 10_000_000
_SHORT_FRAMES_PER_FRAME = 5


def find_labels(folder: Path) -> dict[str, Path]:
    """The CSV files under a folder, by stem."""
    found: dict[str, Path] = {}
    for path in find_files(folder, {".csv"}):
        if found.setdefault(path.stem, path) != path:
            raise LabelError(f"{path}: has the same name as {found[path.stem]}, so the two cannot be told apart")
    return found


def _whole(table: Table, column: int, lowest: int, limit: int, what: str) -> Integers:
    values = table.numbers(column)
    table.require(
        (values % 1 == 0) & (values >= lowest) & (values < limit),
        column,
        f"is not a {what} from {lowest} to {limit - 1}",
    )
    return values.astype(np.int64)


def _directions(table: Table, columns: dict[str, int]) -> Floats:
    if "azimuth" not in columns:
        vectors = np.stack([table.numbers(columns[axis]) for axis in "xyz"], 1)
        table.require(np.abs(vectors).max(1) > 0, columns["x"], "starts a vector of length zero")
        return normalized(vectors)
    azimuth = table.numbers(columns["azimuth"])
    elevation = 0 * azimuth
    table.require(np.abs(azimuth) <= 360, columns["azimuth"], "is not an azimuth in degrees")
    if "elevation" in columns:
        elevation = table.numbers(columns["elevation"])
        table.require(np.abs(elevation) <= 90, columns["elevation"], "is not an elevation from -90 to 90 degrees")
    return to_vectors(azimuth, elevation)


def _distances(table: Table, columns: dict[str, int]) -> Floats | None:
    """None also where a system fills the column with zeros."""
    for unit, scale in (("metres", 1.0), ("centimetres", 0.01)):
        if unit in columns and (distances := table.numbers(columns[unit]) * scale).any():
            return distances
    return None


def _from_events(table: Table, columns: dict[str, int], directions: Floats, distances: Floats | None) -> Labels:
    """TAU 2019's rows of start and end times, as every frame that they touch."""
    indices = {name.lower(): index for index, name in enumerate(TAU_2019_CLASSES)}
    classes = np.array([indices.get(row[columns["name"]].strip().lower(), -1) for row in table.rows])
    table.require(classes >= 0, columns["name"], "is not a class of TAU 2019")
    start, end = (np.round(table.numbers(columns[edge]) * FRAMES_PER_SECOND, 6) for edge in ("start", "end"))
    table.require(
        (start >= 0) & (end >= start) & (end < _MOST_FRAMES), columns["end"], "does not end an event after its start"
    )
    first = np.floor(start).astype(np.int64)
    lengths = np.ceil(end).astype(np.int64) - first
    if lengths.sum() > _MOST_EVENT_FRAMES:
        raise LabelError(f"{table.path}: its events last longer in all than the limit of 1,000,000 s")
    rows = np.repeat(np.arange(len(first)), lengths)
    frames = first[rows] + np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]
    distances = None if distances is None else distances[rows]
    return Labels(frames, classes[rows], rows, directions[rows], distances, from_times=True)


def _from_short_frames(short: Integers, classes: Integers, directions: Floats) -> Labels:
    """20 ms rows as 100 ms ones. The n-th rows of a class in each short frame count as one source."""
    cells = short * MOST_CLASSES + classes
    order = np.argsort(cells, kind="stable")
    places = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    keys = np.stack([short[order] // _SHORT_FRAMES_PER_FRAME, classes[order], places], 1)
    merged, group = np.unique(keys, axis=0, return_inverse=True)
    sums = np.zeros((len(merged), 3))
    np.add.at(sums, group.ravel(), directions[order])
    return Labels(merged[:, 0], merged[:, 1], merged[:, 2], normalized(sums))


def read_labels(
    path: Path,
    layout: LayoutName | None = None,
    classes: int | None = None,
    option: str = "the layout",
    answers: Labels | None = None,
) -> Labels:
    """Read a file of at most `classes` classes. A prediction gives the reference that it `answers`."""
    table = read_table(path)
    if not table.rows:
        return Labels.from_frames([])
    columns = find_columns(table, layout, option)
    directions, distances = _directions(table, columns), _distances(table, columns)
    if "name" in columns:
        if classes and classes < len(TAU_2019_CLASSES):
            raise LabelError(f"{path}: is in TAU 2019's layout, which has 11 classes, not {classes}")
        return _from_events(table, columns, directions, distances)
    indices = _whole(table, columns["class"], 0, classes or MOST_CLASSES, "class")
    frames = _whole(table, columns.get("frame", 0), 0, _MOST_FRAMES, "frame")
    if answers and answers.from_times and not layout and "source" not in columns:
        raise LabelError(
            f"{path}: against TAU 2019, its frames may be 20 or 100 ms; set {option} to no-track-20ms or no-track"
        )
    if "short_frame" in columns:
        return _from_short_frames(frames, indices, directions)
    sources = _whole(table, columns["source"], -1, _MOST_FRAMES, "track") if "source" in columns else 0 * frames
    return Labels(frames, indices, sources, directions, distances)
