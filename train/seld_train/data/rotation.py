"""Turning a sound field, which first-order Ambisonics allows exactly."""

import numpy as np
from numpy.random import Generator

from seld.conventions import CHANNELS, DIPOLE_AXES, Floats


def draw_rotation(rng: Generator) -> Floats:
    """Any turn about the vertical, half of them mirrored; mostly upright, at times tilted or upside down."""
    yaw, heading = rng.uniform(0, 2 * np.pi, 2)
    tilt = rng.normal(0, 0.1 if rng.random() < 0.85 else 0.8)
    flips = np.diag([1, rng.choice([-1, 1]), -1 if rng.random() < 0.2 else 1])
    rotation: Floats = _turn(yaw, 0, 1) @ _turn(tilt, 0, 2) @ _turn(heading, 0, 1) @ flips
    return rotation


def _turn(angle: float, first: int, second: int) -> Floats:
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[first, second], matrix[second, first] = -np.sin(angle), np.sin(angle)
    return matrix


def channel_matrix(rotation: Floats) -> Floats:
    """What a rotation of x, y, z does to W, Y, Z, X."""
    matrix = np.eye(CHANNELS)
    matrix[1:, 1:] = rotation[DIPOLE_AXES][:, DIPOLE_AXES]
    return matrix


def draw_channel_swap(rng: Generator) -> Floats:
    """One of the 16 quarter turns and mirrorings, which only swap and negate channels."""
    turn: Floats = _turn(rng.integers(4) * np.pi / 2, 0, 1).round() @ np.diag([1, *rng.choice([-1, 1], 2)])
    return turn
