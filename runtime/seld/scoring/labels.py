"""Labels: one row for each source that sounds in each 100 ms frame."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from seld.conventions import Floats, Integers, to_vectors
from seld.tracking.results import Frame


@dataclass(frozen=True)
class Labels:
    frames: Integers
    classes: Integers
    sources: Integers
    directions: Floats  # (row, 3) unit vectors
    distances: Floats | None = None  # metres
    from_times: bool = False  # read from TAU 2019's start and end times

    def __len__(self) -> int:
        return len(self.frames)

    def before(self, frame: int) -> "Labels":
        kept = self.frames < frame
        distances = None if self.distances is None else self.distances[kept]
        return Labels(self.frames[kept], self.classes[kept], self.sources[kept], self.directions[kept], distances)

    @classmethod
    def from_frames(cls, frames: Iterable[Frame]) -> "Labels":
        rows = [
            (frame.index, found.class_index, found.track, found.azimuth, found.elevation)
            for frame in frames
            for found in frame.detections
        ]
        table = np.array(rows, np.float64).reshape(-1, 5)
        indices, classes, tracks = table[:, :3].astype(np.int64).T
        return cls(indices, classes, tracks, to_vectors(table[:, 3], np.nan_to_num(table[:, 4])))
