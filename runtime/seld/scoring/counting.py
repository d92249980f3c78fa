"""One file's hits and errors under each edition of the DCASE metrics. docs/evaluation.md gives the rules."""

from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from seld.conventions import FRAMES_PER_SECOND, Floats, Integers
from seld.scoring.labels import Labels
from seld.scoring.matching import MOST_SOURCES, Matches, match

Edition = Literal["frame", "2020", "2021", "2023", "2024"]
HIT_DEGREES = 20.0 + 1e-9  # inclusive, whatever the rounding
_HIT_RELATIVE_DISTANCE = 1.0
_FIXED_FILE_FRAMES = 600


class Count(IntEnum):
    """The rows of a (count, class) array. Such arrays add up over files."""

    REFERENCES = 0
    MATCHED = 1
    HITS = 2
    MISSES = 3  # unmatched references
    EXTRAS = 4  # unmatched predictions
    ANGLE = 5  # summed over matches
    ERRORS = 6  # these pool the classes, and lie in column 0
    RANGED = 7  # matched rows with a distance on both sides
    METRES = 8
    RELATIVE_DISTANCE = 9


def _scored_frames(reference: Labels, edition: Edition) -> int:
    last = int(reference.frames.max(initial=0))
    if edition == "2024":
        return last
    return -(-last // FRAMES_PER_SECOND) * FRAMES_PER_SECOND if edition == "2023" else _FIXED_FILE_FRAMES


def _sum(groups: Integers, values: Floats | Integers | None, size: int) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64)


def count(reference: Labels, prediction: Labels, classes: int, edition: Edition = "frame") -> Floats:
    if edition != "frame":
        frames = _scored_frames(reference, edition)
        reference, prediction = reference.before(frames), prediction.before(frames)
    matches = match(reference, prediction)
    counts = np.zeros((len(Count), classes))
    near = _count_distances(reference, prediction, matches, counts)

    # A unit is one class in one frame or, before 2024, in one second.
    by_frame = edition in ("frame", "2024")
    times = matches.frames if by_frame else matches.frames // FRAMES_PER_SECOND
    units, unit_of_cell = np.unique(times * classes + matches.classes, return_inverse=True)
    references, predictions = np.zeros((2, len(units)))
    np.maximum.at(references, unit_of_cell, matches.references)
    np.maximum.at(predictions, unit_of_cell, matches.predictions)

    # An item is what scores a hit: a reference row's position in its unit or, in 2020, the whole unit.
    positions = 0 if edition == "2020" else matches.position
    items, item_of_pair = np.unique(unit_of_cell[matches.cell] * MOST_SOURCES + positions, return_inverse=True)
    shared_frames = _sum(
        item_of_pair[np.unique(matches.cell * MOST_SOURCES + positions, return_index=True)[1]], None, len(items)
    )
    angles = _sum(item_of_pair, matches.angle, len(items)) / shared_frames
    hit = angles <= HIT_DEGREES
    if by_frame:
        hit[item_of_pair[~near]] = False
    matched, hits, angle = (
        _sum(items // MOST_SOURCES, values, len(units)) for values in (None, hit.astype(int), angles)
    )

    if edition == "2020":
        references, predictions = references.clip(max=1), predictions.clip(max=1)
        misses, extras = references - matched, predictions - matched
        missed, false = references - hits, predictions * (1 - references)
    else:
        apart = (references > 0) & (predictions > 0) & (matched == 0)  # in one second, but never in one frame
        misses = np.where(apart, predictions, (references - predictions).clip(min=0))
        extras = np.where(apart, 0, (predictions - references).clip(min=0))
        missed, false = misses, extras + matched - hits
    for row, values in enumerate((references, matched, hits, misses, extras, angle)):
        counts[row] = _sum(units % classes, values, classes)
    time_of_unit = np.unique(units // classes, return_inverse=True)[1]
    counts[Count.ERRORS, 0] = np.maximum(_sum(time_of_unit, missed, 0), _sum(time_of_unit, false, 0)).sum()
    return counts


def _count_distances(reference: Labels, prediction: Labels, matches: Matches, counts: Floats) -> NDArray[np.bool_]:
    """Add the distance errors to `counts`, and say for each pair whether its distance allows a hit."""
    if reference.distances is None or prediction.distances is None:
        return np.ones(len(matches.cell), bool)
    true = reference.distances[matches.reference_row]
    known = true > 0
    metres = np.abs(true - prediction.distances[matches.prediction_row]) * known
    relative = metres / np.where(known, true, 1)
    for row, values in ((Count.RANGED, known.astype(int)), (Count.METRES, metres), (Count.RELATIVE_DISTANCE, relative)):
        counts[row] = _sum(matches.classes[matches.cell], values, counts.shape[1])
    near: NDArray[np.bool_] = relative <= _HIT_RELATIVE_DISTANCE
    return near
