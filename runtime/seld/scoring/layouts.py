"""What the columns of a DCASE label file mean."""

import re
from typing import Literal

import numpy as np

from seld.errors import LabelError
from seld.scoring.table import Table

LayoutName = Literal["events", "no-track", "no-track-20ms", "polar", "polar-cm", "polar-m", "xyz", "xyz-m"]
TAU_2019_CLASSES = (
    "knock", "drawer", "clearthroat", "phone", "keysDrop", "speech", "keyboard", "pageturn",
    "cough", "doorslam", "laughter",
)  # fmt: skip

LAYOUTS: dict[LayoutName, tuple[str, ...]] = {
    "events": ("name", "start", "end", "elevation", "azimuth", "metres"),
    "no-track": ("frame", "class", "azimuth", "elevation"),
    "no-track-20ms": ("short_frame", "class", "azimuth", "elevation"),
    "polar": ("frame", "class", "source", "azimuth", "elevation"),
    "polar-cm": ("frame", "class", "source", "azimuth", "elevation", "centimetres"),
    "polar-m": ("frame", "class", "source", "azimuth", "elevation", "metres"),
    "xyz": ("frame", "class", "source", "x", "y", "z"),
    "xyz-m": ("frame", "class", "source", "x", "y", "z", "metres"),
}
_HEADINGS = {
    "name": "soundeventrecording",
    "start": "start(time)?s?",
    "end": "end(time)?s?",
    "frame": "frame(index|idx|number)?",
    "class": "class(index|idx|id)?",
    "source": "(source|track)(index|idx|id|number)?",
    "azimuth": "(az|azi|azimuth)(deg|degrees)?",
    "elevation": "(el|ele|elev|elevation)(deg|degrees)?",
    "centimetres": "dist(ance)?cm",
    "metres": "dist(ance)?m",
    "distance": "dist(ance)?",
    **{axis: axis for axis in "xyz"},
}
_LONGEST_VECTOR_PART = 2.0  # networks without a tanh pass 1 a little
_METRES_BELOW, _CENTIMETRES_FROM = 15, 35  # a file's median distance


def _meaning(heading: str) -> str:
    word = re.sub("[^a-z]", "", heading.lower())
    return next((role for role, pattern in _HEADINGS.items() if re.fullmatch(pattern, word)), "")


def _distance_unit(table: Table, column: int, option: str) -> str:
    distances = table.numbers(column)
    middle = np.median(distances[distances > 0]) if (distances > 0).any() else 0
    if _METRES_BELOW <= middle < _CENTIMETRES_FROM:
        raise LabelError(
            f"{table.path}: distances near {middle:.0f} may be m or cm; set {option} to polar-m or polar-cm"
        )
    return "metres" if middle < _METRES_BELOW else "centimetres"


def _by_content(table: Table, option: str) -> tuple[str, ...]:
    width = len(table.rows[0])
    if width == 6 and table.rows[0][0].strip()[:1].isalpha():
        return LAYOUTS["events"]
    if width == 6:
        last = np.stack([table.numbers(column) for column in (3, 4, 5)], 1)
        if np.abs(last).max() > _LONGEST_VECTOR_PART and np.abs(last[:, :2]).max() > 1:
            return (*LAYOUTS["polar"], _distance_unit(table, 5, option))
        if np.abs(last).max() <= _LONGEST_VECTOR_PART and ((last[:, :2] % 1).any() or (last[:, 2] < 0).any()):
            return LAYOUTS["xyz"]
        if last[:, 2].min() >= _CENTIMETRES_FROM:
            return LAYOUTS["polar-cm"]
        raise LabelError(
            f"{table.path}: its last three columns may be x, y, z or azimuth, elevation, distance; "
            f"set {option} to xyz, polar-m or polar-cm"
        )
    known: dict[int, LayoutName] = {4: "no-track", 5: "polar", 7: "xyz-m"}
    if width not in known:
        raise table.error(0, f"has {width} columns; DCASE files have 4 to 7")
    return LAYOUTS[known[width]]


def find_columns(table: Table, layout: LayoutName | None, option: str) -> dict[str, int]:
    """The column of each role, by `layout`, the header or the content. `option` is how a user names a layout."""
    headed = tuple(map(_meaning, table.header or ()))
    if layout:
        roles = LAYOUTS[layout]
        if len(roles) != len(table.rows[0]):
            raise table.error(0, f"has {len(table.rows[0])} columns, but the layout '{layout}' has {len(roles)}")
    elif sum(map(bool, headed)) >= 2:
        roles = headed
    else:
        roles = _by_content(table, option)
    columns = {role: column for column, role in enumerate(roles) if role}
    if "distance" in columns:
        column = columns.pop("distance")
        columns["metres" if "name" in columns else _distance_unit(table, column, option)] = column
    timed = {"name", "start", "end"} <= columns.keys() or (
        "class" in columns and columns.keys() & {"frame", "short_frame"}
    )
    # Only the stereo layout of 2025 has no elevation.
    flat = "azimuth" in columns and [heading.lower() for heading in table.header or ()][-1:] == ["onscreen"]
    if not timed or not (flat or {"azimuth", "elevation"} <= columns.keys() or set("xyz") <= columns.keys()):
        raise LabelError(
            f"{table.path}: its header does not name a frame, a class and a direction; rename it or set {option}"
        )
    return columns
