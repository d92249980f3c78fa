"""Turning a sound field, which first-order Ambisonics allows exactly."""

import numpy as np
from numpy.random import Generator

from seld.conventions import Floats, turn


def draw_rotation(rng: Generator, level: bool = False) -> Floats:
    """Any turn about the vertical, half of them mirrored; at times upside down and, unless `level`, tilted."""
    yaw, heading = rng.uniform(0, 2 * np.pi, 2)
    tilt = 0 if level else rng.normal(0, 0.1 if rng.random() < 0.85 else 0.8)
    flips = np.diag([1, rng.choice([-1, 1]), -1 if rng.random() < 0.2 else 1])
    rotation: Floats = turn(yaw, 0, 1) @ turn(tilt, 0, 2) @ turn(heading, 0, 1) @ flips
    return rotation


def draw_channel_swap(rng: Generator) -> Floats:
    """One of the 16 quarter turns and mirrorings, which only swap and negate channels."""
    swap: Floats = turn(rng.integers(4) * np.pi / 2, 0, 1).round() @ np.diag([1, *rng.choice([-1, 1], 2)])
    return swap
