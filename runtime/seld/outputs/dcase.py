"""Frames as DCASE rows: frame, class, track, azimuth, elevation and, from a model that gives it, centimetres."""

import math
from typing import TextIO

from seld.tracking.results import Frame


def dcase_row(
    frame: int, class_index: int, track: int, azimuth: float, elevation: float, metres: float | None = None
) -> str:
    distance = "" if metres is None else f",{round(metres * 100)}"
    return (
        f"{frame},{class_index},{track},{round(azimuth)},{0 if math.isnan(elevation) else round(elevation)}{distance}\n"
    )


def write_dcase(output: TextIO, frame: Frame) -> None:
    for found in frame.detections:
        output.write(
            dcase_row(frame.index, found.class_index, found.track, found.azimuth, found.elevation, found.distance)
        )
