"""Checking and converting the samples that a caller hands over."""

import numpy as np
from numpy.typing import ArrayLike

from seld.conventions import Floats
from seld.errors import AudioError

_MOST_CHANNELS = 64
RATES = range(8_000, 384_001)


def check_rate(sample_rate: float) -> None:
    if not RATES.start <= sample_rate < RATES.stop:
        raise AudioError(f"the sample rate is {sample_rate} Hz; it must be from {RATES.start} to {RATES.stop - 1}")


def to_float32(samples: ArrayLike) -> Floats:
    """(sample, channel) floats; 16-bit and 32-bit integers are scaled to full range as soundfile does."""
    array = np.asarray(samples)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or (array.shape[1] > _MOST_CHANNELS and len(array) < array.shape[1]):
        raise AudioError(f"samples must be shaped (samples, channels), not {array.shape}")
    if array.dtype.kind == "f":
        return np.ascontiguousarray(array, np.float32)
    if array.dtype.kind == "i" and array.itemsize in (2, 4):
        scaled: Floats = array.astype(np.float32, order="C")  # ten times as fast as converting within the product
        scaled *= 2.0 ** (1 - 8 * array.itemsize)
        return scaled
    raise AudioError(f"samples must be floats, int16 or int32, not {array.dtype}")


def describe_channels(channels: int) -> str:
    return {1: "mono", 2: "stereo"}.get(channels, f"{channels}-channel")
