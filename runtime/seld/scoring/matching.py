"""Pairing references with predictions, per frame and class, at the least total angle."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from seld.conventions import Floats, Integers, angle_between
from seld.errors import LabelError
from seld.scoring.labels import Labels

MOST_SOURCES = 8  # of one class in one frame; STARSS has up to 5 in all
_ANGLES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Matches:
    """A cell is a (frame, class) that either side has a row for; a pair is two matched rows of a cell."""

    frames: Integers  # by cell
    classes: Integers
    references: Integers
    predictions: Integers
    cell: Integers  # by pair
    position: Integers  # of the reference among its cell's rows
    reference_row: Integers
    prediction_row: Integers
    angle: Floats


@cache
def _pairings(references: int, predictions: int) -> tuple[Integers, Integers]:
    """Every way to pair the smaller side: the (way, pair) positions on each side."""
    fewer, more = sorted((references, predictions))
    chosen = np.array(list(permutations(range(more), fewer)))
    in_order = np.broadcast_to(np.arange(fewer), chosen.shape)
    return (in_order, chosen) if references <= predictions else (chosen, in_order)


def match(reference: Labels, prediction: Labels) -> Matches:
    sides = (reference, prediction)
    stride = 1 + max(int(side.classes.max(initial=0)) for side in sides)
    keys = [side.frames * stride + side.classes for side in sides]
    cells = np.union1d(*keys)
    rows = [np.argsort(key, kind="stable") for key in keys]
    counts = [np.bincount(np.searchsorted(cells, key), minlength=len(cells)) for key in keys]
    starts = [np.cumsum(count) - count for count in counts]
    crowded = np.flatnonzero(np.maximum(*counts) > MOST_SOURCES)
    if len(crowded):
        frame, label = divmod(int(cells[crowded[0]]), stride)
        raise LabelError(f"frame {frame} has more than {MOST_SOURCES} sources of class {label}")

    pairs = [np.zeros((4, 0), np.int64)]
    shapes = np.where(np.minimum(*counts) > 0, counts[0] * (MOST_SOURCES + 1) + counts[1], 0)
    for shape in np.unique(shapes[shapes > 0]):
        sizes = divmod(int(shape), MOST_SOURCES + 1)
        left, right = _pairings(*sizes)
        alike = np.flatnonzero(shapes == shape)
        for group in np.array_split(alike, 1 + len(alike) * left.size // _ANGLES_AT_ONCE):
            first, second = (rows[side][starts[side][group, None] + np.arange(sizes[side])] for side in (0, 1))
            angles = angle_between(reference.directions[first][:, :, None], prediction.directions[second][:, None])
            best = angles[:, left, right].sum(2).argmin(1)
            found = np.take_along_axis(first, left[best], 1), np.take_along_axis(second, right[best], 1)
            pairs.append(np.stack(np.broadcast_arrays(group[:, None], left[best], *found)).reshape(4, -1))
    cell, position, reference_row, prediction_row = np.concatenate(pairs, 1)
    angle = angle_between(reference.directions[reference_row], prediction.directions[prediction_row])
    return Matches(
        cells // stride, cells % stride, counts[0], counts[1], cell, position, reference_row, prediction_row, angle
    )
