"""The demo's detections beside the truth."""

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from seld.conventions import FRAMES_PER_SECOND, Floats, angle_between, to_vectors
from seld.demo.scene import Truth
from seld.outputs.text import printable
from seld.tracking.results import Event, Frame, events_in_order

_SAME_SOURCE_DEGREES = 45


def _describe(label: str, start: float, end: float, azimuths: tuple[float, float], elevation: float) -> Text:
    first, last = map(round, azimuths)
    path = f"{first}" if first == last else f"{first} to {last}"
    return Text(f"{printable(label)} {start:.1f}-{end:.1f} s\naz {path}, el {round(elevation)}")


def _path(event: Event, frames: list[Frame]) -> Floats:
    """Rows of time, azimuth and elevation."""
    return np.array(
        [
            (frame.time + 0.5 / FRAMES_PER_SECOND, found.azimuth, found.elevation)
            for frame in frames
            for found in frame.detections
            if found.track == event.track
        ]
    ).T


def _error(event: Event, truth: Truth, frames: list[Frame]) -> float:
    """Mean degrees from the truth, or infinity for another class or time."""
    if event.label != truth.label or event.start >= truth.end or truth.start >= event.end:
        return np.inf
    times, azimuths, elevations = _path(event, frames)
    true = to_vectors(truth.azimuth_at(times), truth.elevation)
    return float(angle_between(to_vectors(azimuths, elevations), true).mean())


def _detected(event: Event, frames: list[Frame], moving: bool) -> Text:
    first, last = _path(event, frames)[1, [0, -1]] if moving else (event.azimuth, event.azimuth)
    return _describe(event.label, event.start, event.end, (first, last), event.elevation)


def show_comparison(truths: list[Truth], frames: list[Frame]) -> None:
    table = Table("truth", "detected", "mean error", box=box.SIMPLE_HEAD, show_lines=True)
    events = list(events_in_order(frames))
    for truth in truths:
        first, last = truth.azimuth_at(np.array([truth.start, truth.end]))
        described = _describe(truth.label, truth.start, truth.end, (first, last), truth.elevation)
        found = {event: error for event in events if (error := _error(event, truth, frames)) < _SAME_SOURCE_DEGREES}
        if not found:
            table.add_row(described, "", "missed")
        for event, error in found.items():
            table.add_row(described, _detected(event, frames, bool(truth.degrees_per_second)), f"{error:.1f} degrees")
            events.remove(event)
    for event in events:
        table.add_row("", _detected(event, frames, moving=False), "false alarm")
    Console().print(table)
