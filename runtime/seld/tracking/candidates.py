"""From the network's slots to the sources that they may hold.

A frame holds a handful of numbers, so plain Python is faster here than numpy.
"""

import math
from dataclasses import dataclass

from seld.model.info import Decoding

Vector = tuple[float, float, float]

AWAKE_FRAMES = 50
_RADIUS_PER_DEVIATION = math.sqrt(-2 * math.log(0.1))  # holds 90% of a round Gaussian


def cosine(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@dataclass(slots=True)
class Candidate:
    score: float
    class_index: int
    direction: Vector
    spread: float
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
        self._radius = math.degrees(_RADIUS_PER_DEVIATION * (decoding.spread_scale or math.nan))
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
            x, y, z = directions[slot]
            z = 0.0 if self._flat else z
            length = math.hypot(x, y, z)
            if score < self._sustains[class_index] or not length > 0:
                continue
            direction = (x / length, y / length, z / length)
            for other in candidates:
                if other.class_index == class_index and cosine(other.direction, direction) > self._same_source:
                    break
            else:
                spread = min(self._radius * math.sqrt(variances[slot][0]) / length, 180.0)
                distance = distances[slot][0] if distances else None
                awake = index <= self._awake_until or class_index in self._always_awake
                may_start = awake and score >= self._onsets[class_index]
                candidates.append(Candidate(score, class_index, direction, spread, distance, may_start))
        return candidates
