"""Where a source is and how fast it circles: a Kalman filter on the sphere, in radians and frames.

The network's own filter belongs to a slot and assumes a still source. This one follows the source between slots.
"""

import math

from seld.tracking.candidates import Vector

_WANDER = math.radians(1) ** 2  # variances: of a frame's change of direction,
_SWERVE = math.radians(0.3) ** 2  # of its change of speed,
_USUAL_SPEED = math.radians(2) ** 2  # and of a new source's speed
_SLOWING = 0.98
_TAIL = 2  # degrees of freedom: a far observation is more likely another source than a jump


class Heading:
    __slots__ = ("_covariance", "_speed", "_speed_variance", "_variance", "direction")

    def __init__(self, direction: Vector, variance: float) -> None:
        self.direction, self._speed = direction, 0.0
        self._variance, self._covariance, self._speed_variance = variance, 0.0, _USUAL_SPEED

    def advance(self) -> None:
        """Turn about the vertical for one frame."""
        (x, y, z), cos, sin = self.direction, math.cos(self._speed), math.sin(self._speed)
        self.direction = (x * cos - y * sin, x * sin + y * cos, z)
        self._speed *= _SLOWING
        self._variance += 2 * self._covariance + self._speed_variance + _WANDER
        self._covariance += self._speed_variance
        self._speed_variance = min(self._speed_variance + _SWERVE, _USUAL_SPEED)

    def observe(self, direction: Vector, variance: float) -> None:
        (x, y, _), (seen_x, seen_y, _) = self.direction, direction
        surprise = math.dist(self.direction, direction) ** 2 / (self._variance + variance)
        total = self._variance + variance * (1 + surprise / _TAIL)
        gain, speed_gain = self._variance / total, self._covariance / total
        self.direction = towards(self.direction, direction, gain)
        self._speed += speed_gain * (x * seen_y - y * seen_x)
        self._speed_variance -= speed_gain * self._covariance
        self._covariance *= 1 - gain
        self._variance *= 1 - gain


def towards(start: Vector, end: Vector, share: float) -> Vector:
    """A unit vector between two that are not opposite."""
    x, y, z = start
    x, y, z = x + share * (end[0] - x), y + share * (end[1] - y), z + share * (end[2] - z)
    length = math.hypot(x, y, z)
    return x / length, y / length, z / length
