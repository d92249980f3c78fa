"""From the network's slots to the sources that they may hold.

A frame holds a handful of numbers, so plain Python is faster here than numpy.
"""

import math

from msgspec import Struct

from seld.model.info import Decoding

Vector = tuple[float, float, float]

AWAKE_FRAMES = 50
_RADIUS_PER_DEVIATION = math.sqrt(-2 * math.log(0.1))  # holds 90% of a round Gaussian
_USEFUL_ERROR = math.radians(20)
_SURE = 0.7  # a score that counts in full, however vague its direction
_FAINT = 0.3  # of a threshold
_LEAST_DEVIATION, _UNKNOWN_DEVIATION = math.radians(0.1), math.radians(8)


def cosine(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


class Candidate(Struct):
    score: float
    class_index: int
    direction: Vector
    spread: float
    variance: float  # along each axis, in radians
    distance: float | None
    may_start: bool  # an event; any candidate may continue one


class SlotReader:
    """Most of what a sensor hears is none of its classes. So it takes a sure score to wake it, and then less."""

    def __init__(self, decoding: Decoding, flat: bool) -> None:
        self._flat = flat
        self._onsets, self._always_awake = decoding.thresholds, set(decoding.always_awake)
        self._waking = decoding.waking or [0.0] * len(self._onsets)
        self._sustains = [threshold * decoding.sustain for threshold in self._onsets]
        self._lowest = min(*self._sustains, *(decoding.waking or [1.0]))
        self._scale = decoding.spread_scale
        self._same_source = math.cos(math.radians(decoding.merge_degrees))
        self._awake_until = -1

    def read(
        self,
        index: int,
        scores: list[list[float]],
        directions: list[list[float]],
        variances: list[list[float]],
        distances: list[list[float]] | None = None,
    ) -> list[Candidate]:
        """Each slot's best class in frame `index`, strongest first, without duplicates."""
        candidates: list[Candidate] = []
        for score, slot in sorted(zip(map(max, scores), range(len(scores)), strict=True), reverse=True):
            if not score >= self._lowest:
                break
            class_index = scores[slot].index(score)
            if score >= self._waking[class_index]:  # even if filtered out, so that a filter changes no other class
                self._awake_until = index + AWAKE_FRAMES
            direction, length = self._unit(directions[slot])
            if not length:
                continue
            deviation, spread, useful = self._vagueness(variances[slot][0], length)
            if not (score if score >= _SURE else score * useful) >= self._sustains[class_index]:
                continue
            for other in candidates:
                if other.class_index == class_index and cosine(other.direction, direction) > self._same_source:
                    break
            else:
                distance = distances[slot][0] if distances else None
                awake = index <= self._awake_until or class_index in self._always_awake
                may_start = awake and score >= self._onsets[class_index]
                candidates.append(Candidate(score, class_index, direction, spread, deviation**2, distance, may_start))
        return candidates

    def traces(self, class_index: int, scores: list[list[float]], directions: list[list[float]]) -> list[Vector]:
        """The directions of the slots in which a class is at least faintly heard."""
        least = _FAINT * self._onsets[class_index]
        return [self._unit(directions[slot])[0] for slot, own in enumerate(scores) if own[class_index] >= least]

    def _vagueness(self, variance: float, length: float) -> tuple[float, float, float]:
        """A direction's deviation in radians, its spread in degrees, and the chance that it is of use."""
        if not self._scale:
            return _UNKNOWN_DEVIATION, math.nan, 1.0
        deviation = min(max(self._scale * math.sqrt(variance) / length, _LEAST_DEVIATION), math.pi)
        spread = min(math.degrees(_RADIUS_PER_DEVIATION * deviation), 180.0)
        return deviation, spread, 1 - math.exp(-0.5 * (_USEFUL_ERROR / deviation) ** 2)

    def _unit(self, vector: list[float]) -> tuple[Vector, float]:
        """Its direction and length, or zeros."""
        x, y, z = vector
        z = 0.0 if self._flat else z
        length = math.hypot(x, y, z)
        return ((x / length, y / length, z / length), length) if length > 0 else ((0.0, 0.0, 0.0), 0.0)
