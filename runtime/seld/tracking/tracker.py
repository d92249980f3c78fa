"""Follows sources by class and direction, whichever of the network's slots they are in.

A frame holds a handful of numbers, so plain Python is faster here than numpy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seld.conventions import FRAMES_PER_SECOND, Floats
from seld.model.info import Decoding
from seld.tracking.results import Detection, Event, Frame

Vector = tuple[float, float, float]

LONGEST_GAP_FRAMES = 5
_SAME_TRACK = math.cos(math.radians(45))
_RADIUS_PER_DEVIATION = math.sqrt(-2 * math.log(0.1))  # holds 90% of a round Gaussian
_RADIUS_PER_SCATTER = 1.55  # likewise, from the root mean square distance along a path


def _cosine(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def _angles(direction: Vector, flat: bool) -> tuple[float, float]:
    x, y, z = direction
    return math.degrees(math.atan2(y, x)), math.nan if flat else math.degrees(math.atan2(z, math.hypot(x, y)))


@dataclass(slots=True)
class _Candidate:
    score: float
    class_index: int
    direction: Vector
    spread: float
    distance: float | None


@dataclass(slots=True)
class _Track:
    """An open event, as running sums."""

    number: int
    class_index: int
    first: int
    last: int = 0
    direction: Vector = (0.0, 0.0, 0.0)
    frames: int = 0
    direction_sum: Vector = (0.0, 0.0, 0.0)
    spread_sum: float = 0.0
    score_sum: float = 0.0
    distance_sum: float | None = None

    def add(self, index: int, found: _Candidate) -> None:
        (x, y, z), (sum_x, sum_y, sum_z) = found.direction, self.direction_sum
        self.last, self.direction = index, found.direction
        self.frames += 1
        self.direction_sum = (sum_x + x, sum_y + y, sum_z + z)
        self.spread_sum += found.spread
        self.score_sum += found.score
        if found.distance is not None:
            self.distance_sum = (self.distance_sum or 0.0) + found.distance

    def event(self, label: str, flat: bool) -> Event:
        scatter = math.degrees(math.acos(min(1.0, math.hypot(*self.direction_sum) / self.frames)))
        spread = min(math.hypot(self.spread_sum / self.frames, _RADIUS_PER_SCATTER * scatter), 180.0)
        distance = None if self.distance_sum is None else self.distance_sum / self.frames
        start, end = self.first / FRAMES_PER_SECOND, (self.last + 1) / FRAMES_PER_SECOND
        azimuth, elevation = _angles(self.direction_sum, flat)
        return Event(label, start, end, azimuth, elevation, spread, self.score_sum / self.frames, self.number, distance)


class Tracker:
    """Turns the network's outputs into frames. A frame never depends on later ones."""

    def __init__(self, classes: Sequence[str], decoding: Decoding, flat: bool = False) -> None:
        """For a `flat` array, directions lie on the horizon and elevations are NaN."""
        self._classes, self._flat = classes, flat
        self._onsets = decoding.thresholds
        self._sustains = [threshold * decoding.sustain for threshold in decoding.thresholds]
        self._lowest = min(self._sustains)
        self._radius = math.degrees(_RADIUS_PER_DEVIATION * (decoding.spread_scale or math.nan))
        self._same_source = math.cos(math.radians(decoding.merge_degrees))
        self._open: list[_Track] = []
        self._started = 0
        self.index = 0  # of the next frame

    def update(self, outputs: Sequence[Floats], audible: Sequence[bool]) -> list[Frame]:
        """The model's outputs are (frame, slot, ...). Frames that are not `audible` get no detections."""
        frames = []
        for heard, *slots in zip(audible, *[output.tolist() for output in outputs], strict=True):
            candidates = self._candidates(*slots) if heard else []
            detections = self._follow(candidates) if candidates else ()
            ended = self._end(self.index - LONGEST_GAP_FRAMES) if self._open else ()
            frames.append(Frame(self.index, detections, ended))
            self.index += 1
        return frames

    def finish(self) -> tuple[Event, ...]:
        """End every open event."""
        return self._end(self.index)

    def _candidates(
        self,
        scores: list[list[float]],
        directions: list[list[float]],
        variances: list[list[float]],
        distances: list[list[float]] | None = None,
    ) -> list[_Candidate]:
        """Each slot's best class, strongest first, without duplicates."""
        candidates: list[_Candidate] = []
        for score, slot in sorted(zip(map(max, scores), range(len(scores)), strict=True), reverse=True):
            if not score >= self._lowest:
                break
            class_index = scores[slot].index(score)
            x, y, z = directions[slot]
            z = 0.0 if self._flat else z
            length = math.hypot(x, y, z)
            if score < self._sustains[class_index] or not length > 0:
                continue
            direction = (x / length, y / length, z / length)
            for other in candidates:
                if other.class_index == class_index and _cosine(other.direction, direction) > self._same_source:
                    break
            else:
                spread = min(self._radius * math.sqrt(variances[slot][0]) / length, 180.0)
                distance = distances[slot][0] if distances else None
                candidates.append(_Candidate(score, class_index, direction, spread, distance))
        return candidates

    def _follow(self, candidates: list[_Candidate]) -> tuple[Detection, ...]:
        """Continue the nearest open track of each candidate's class, or start one."""
        links = [
            (_cosine(found.direction, track.direction), position, place)
            for position, found in enumerate(candidates)
            for place, track in enumerate(self._open)
            if track.class_index == found.class_index
        ]
        places: dict[int, int] = {}
        for cosine, position, place in sorted(links, reverse=True):
            if cosine > _SAME_TRACK and position not in places and place not in places.values():
                places[position] = place
        detections = []
        for position, found in enumerate(candidates):
            if position in places:
                track = self._open[places[position]]
            elif found.score >= self._onsets[found.class_index]:
                track = _Track(self._started, found.class_index, self.index)
                self._open.append(track)
                self._started += 1
            else:
                continue
            track.add(self.index, found)
            azimuth, elevation = _angles(found.direction, self._flat)
            label = self._classes[found.class_index]
            detections.append(
                Detection(
                    label,
                    found.class_index,
                    azimuth,
                    elevation,
                    found.spread,
                    found.score,
                    track.number,
                    found.distance,
                )
            )
        return tuple(detections)

    def _end(self, before: int) -> tuple[Event, ...]:
        ended = [track for track in self._open if track.last < before]
        if not ended:
            return ()
        self._open = [track for track in self._open if track.last >= before]
        return tuple(track.event(self._classes[track.class_index], self._flat) for track in ended)
