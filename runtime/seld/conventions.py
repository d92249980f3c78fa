"""Time, space and channel conventions: x is front, y left, z up, and angles are in degrees."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]

SPEED_OF_SOUND = 343.0
SAMPLE_RATE = 24_000
FRAMES_PER_SECOND = 10
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND

# First-order AmbiX: W, Y, Z, X with SN3D gains.
CHANNELS = 4
DIPOLE_AXES = [1, 2, 0]  # the axis of channels 1 to 3
AXIS_CHANNELS = [3, 1, 2]  # the channel of x, y and z
DIFFUSE_GAINS = np.array([1, 3**-0.5, 3**-0.5, 3**-0.5], np.float32)


def to_vectors(azimuth: ArrayLike, elevation: ArrayLike) -> Floats:
    """Unit vectors, on a new last axis."""
    turn, rise = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    vectors: Floats = np.stack([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)], -1)
    return vectors


def to_angles(vectors: Floats) -> tuple[Floats, Floats]:
    """Azimuth and elevation of vectors of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def normalized(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit


def angle_between(first: Floats, second: Floats) -> Floats:
    """Degrees between unit vectors."""
    angle: Floats = np.degrees(np.arccos(np.clip((first * second).sum(-1), -1.0, 1.0)))
    return angle


def plane_wave_gains(directions: Floats) -> Floats:
    """The four channel gains for sound that arrives from each unit vector."""
    return np.concatenate([np.ones_like(directions[..., :1]), directions[..., DIPOLE_AXES]], -1)


def turn(radians: float, first: int, second: int) -> Floats:
    """The rotation from one axis toward another."""
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(radians)
    matrix[first, second], matrix[second, first] = -np.sin(radians), np.sin(radians)
    return matrix


def channel_matrix(rotation: Floats) -> Floats:
    """What a rotation of x, y, z does to W, Y, Z, X."""
    matrix = np.eye(CHANNELS)
    matrix[1:, 1:] = rotation[DIPOLE_AXES][:, DIPOLE_AXES]
    return matrix
