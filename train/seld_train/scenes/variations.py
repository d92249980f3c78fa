"""Random changes that make a few clips sound like many."""

from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft

from seld.conventions import SAMPLE_RATE, Floats
from seld_train.scenes.library import read_clip
from seld_train.scenes.rooms import log_uniform

_MARGIN_SAMPLES = 120
_KNOTS_HZ = np.geomspace(30, 12_000, 16)


def excerpt(rng: Generator, path: Path, seconds: float, speed: float) -> Floats:
    """At most `seconds` of a clip, around one of its louder moments, at a random speed."""
    clip, rate = read_clip(path)
    played_rate = rate * log_uniform(rng, 1 / speed, speed)
    length = int(seconds * played_rate)
    if len(clip) > length:
        candidates = rng.integers(len(clip), size=64)
        anchor = candidates[np.abs(clip[candidates]).argmax()] if clip[candidates].any() else 0
        start = np.clip(anchor - rng.integers(length), 0, len(clip) - length)
        clip = clip[start : start + length]
    played: Floats = soxr.resample(np.pad(clip, _MARGIN_SAMPLES), played_rate, SAMPLE_RATE, "LQ")
    edge = min(len(played) // 2, 2 * _MARGIN_SAMPLES)
    ramp = np.linspace(0, 1, edge, dtype=np.float32)
    played[:edge] *= ramp
    played[-edge:] *= ramp[::-1]
    return played


def colouring(rng: Generator, samples: int, depth_db: float) -> Floats:
    """Gains for the bins of a real FFT: a tilt, ripples, and at times a cut at either end."""
    decibels = rng.normal(0, depth_db, len(_KNOTS_HZ)) + np.linspace(-1, 1, len(_KNOTS_HZ)) * rng.normal(
        0, 2 * depth_db
    )
    if rng.random() < 0.25:
        decibels -= 15 * np.log2(log_uniform(rng, 60, 400) / _KNOTS_HZ).clip(0)
    if rng.random() < 0.15:
        decibels -= 25 * np.log2(_KNOTS_HZ / log_uniform(rng, 2_500, 7_000)).clip(0)
    gains: Floats = np.interp(fft.rfftfreq(samples, 1 / SAMPLE_RATE), _KNOTS_HZ, 10 ** (decibels / 20)).astype(
        np.float32
    )
    return gains


def reshaped(rng: Generator, sound: Floats) -> Floats:
    """The sound with other dynamics, or stretched in time at the same pitch, or as it was."""
    choice = rng.random()
    if choice < 0.1:
        drive = np.float32(rng.uniform(1, 5) / (np.abs(sound).max() + 1e-9))
        saturated: Floats = np.tanh(sound * drive)
        return saturated
    grain = 1_440
    if choice < 0.35 and len(sound) > 4 * grain:
        starts = np.arange(0, len(sound), grain / 2 * log_uniform(rng, 0.75, 1.35)).astype(int)
        padded = np.pad(sound, (grain // 2, grain))
        grains = np.lib.stride_tricks.sliding_window_view(padded, grain)[starts]
        grains = grains * np.sqrt(np.hanning(grain), dtype=np.float32)
        stretched: Floats = (grains[1:, : grain // 2] + grains[:-1, grain // 2 :]).ravel()
        return stretched
    return sound
