"""Follows sources by class and direction, whichever of the network's slots they are in."""

import math
from collections.abc import Sequence

from msgspec import Struct

from seld.conventions import FRAMES_PER_SECOND, Floats
from seld.model.info import Decoding
from seld.tracking.candidates import Candidate, SlotReader, Vector, cosine
from seld.tracking.heading import Heading, towards
from seld.tracking.results import Detection, Event, Frame

_LONGEST_GAP_FRAMES = 10  # with no trace of the source
_LONGEST_FADE_FRAMES = 20  # with only traces
_SAME_TRACK = math.cos(math.radians(40))
_SMOOTHING = 0.7  # the heading's share of a reported direction
_RADIUS_PER_SCATTER = 1.55  # holds 90% of a path, from its root mean square distance


def _angles(direction: Vector, flat: bool) -> tuple[float, float]:
    x, y, z = direction
    return math.degrees(math.atan2(y, x)), math.nan if flat else math.degrees(math.atan2(z, math.hypot(x, y)))


class _Track(Struct):
    """An open event, as running sums."""

    number: int
    class_index: int
    heading: Heading
    first: int
    last: int = 0
    traced: int = 0  # the last frame with any sign of it
    frames: int = 0
    direction_sum: Vector = (0.0, 0.0, 0.0)
    spread_sum: float = 0.0
    score_sum: float = 0.0
    distance_sum: float | None = None

    def add(self, index: int, found: Candidate) -> None:
        (x, y, z), (sum_x, sum_y, sum_z) = found.direction, self.direction_sum
        self.last = self.traced = index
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
        self._slots = SlotReader(decoding, flat)
        self._smoothed = decoding.spread_scale is not None  # an imported network's directions stay its own
        self._open: list[_Track] = []
        self._started = 0
        self.index = 0  # of the next frame

    def update(self, outputs: Sequence[Floats], audible: Sequence[bool]) -> list[Frame]:
        """The model's outputs are (frame, slot, ...). Frames that are not `audible` get no detections."""
        frames = []
        for heard, *slots in zip(audible, *[output.tolist() for output in outputs], strict=True):
            for track in self._open:
                track.heading.advance()
            candidates = self._slots.read(self.index, *slots) if heard else []
            detections = self._follow(candidates) if candidates else ()
            ended: tuple[Event, ...] = ()
            if len(detections) < len(self._open):
                if heard:
                    self._trace(slots[0], slots[1])
                ended = self._end(self.index - _LONGEST_GAP_FRAMES)
            frames.append(Frame(self.index, detections, ended))
            self.index += 1
        return frames

    def finish(self) -> tuple[Event, ...]:
        """End every open event."""
        return self._end(self.index)

    def _follow(self, candidates: list[Candidate]) -> tuple[Detection, ...]:
        """Continue the nearest open track of each candidate's class, or start one."""
        links = [
            (cosine(found.direction, track.heading.direction), position, place)
            for position, found in enumerate(candidates)
            for place, track in enumerate(self._open)
            if track.class_index == found.class_index
        ]
        places: dict[int, int] = {}
        for closeness, position, place in sorted(links, reverse=True):
            if closeness > _SAME_TRACK and position not in places and place not in places.values():
                places[position] = place
        detections = []
        for position, found in enumerate(candidates):
            if position in places:
                track = self._open[places[position]]
                track.heading.observe(found.direction, found.variance)
                if self._smoothed:
                    found.direction = towards(found.direction, track.heading.direction, _SMOOTHING)
            elif found.may_start:
                track = _Track(self._started, found.class_index, Heading(found.direction, found.variance), self.index)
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

    def _trace(self, scores: list[list[float]], directions: list[list[float]]) -> None:
        """A source that another one masks keeps its event open, without a detection."""
        for track in self._open:
            if 0 < self.index - track.last <= _LONGEST_FADE_FRAMES:
                for direction in self._slots.traces(track.class_index, scores, directions):
                    if cosine(direction, track.heading.direction) > _SAME_TRACK:
                        track.traced = self.index

    def _end(self, before: int) -> tuple[Event, ...]:
        ended = [track for track in self._open if track.traced < before]
        if not ended:
            return ()
        self._open = [track for track in self._open if track.traced >= before]
        return tuple(track.event(self._classes[track.class_index], self._flat) for track in ended)
