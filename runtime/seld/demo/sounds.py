"""Sirens, alarms, horns and knocks from formulas, different for every seed."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from seld.conventions import SAMPLE_RATE, Floats

Formula = Callable[[Generator, float], Floats]  # makes so many seconds of sound

_HIGHEST_PARTIAL = 7_800.0
_TABLE_SIZE = 2_048


def clock(seconds: float) -> Floats:
    return np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE


def tone(rng: Generator, pitch: Floats, rolloff: float) -> Floats:
    """A harmonic tone of random timbre that follows `pitch` in Hz."""
    order = np.arange(1, max(1, int(_HIGHEST_PARTIAL / pitch.max())) + 1)
    partials = order**-rolloff * rng.lognormal(0, 0.6, len(order))
    partials[1::2] *= rng.choice([1.0, 0.15])  # square waves have weak even partials
    table = np.fft.irfft(np.r_[0, partials * np.exp(2j * np.pi * rng.random(len(order)))], _TABLE_SIZE)
    position = np.cumsum(pitch) * (_TABLE_SIZE / SAMPLE_RATE)
    wave: Floats = table[position.astype(np.int64) % _TABLE_SIZE] / table.std()
    return wave


def _gate(position: Floats, length: float, ramp: float = 0.005) -> Floats:
    """One from 0 to `length` seconds, with soft edges."""
    gate: Floats = np.clip(np.minimum(position, length - position) / ramp, 0, 1)
    return gate


def siren(rng: Generator, seconds: float) -> Floats:
    """A wail, a yelp or a two-tone."""
    time = clock(seconds)
    style = rng.choice(["wail", "yelp", "two-tone"], p=[0.5, 0.3, 0.2])
    period = rng.uniform(*{"wail": (2.0, 8.0), "yelp": (0.2, 0.5), "two-tone": (0.8, 2.0)}[style])
    cycle = (time / period + rng.random()) % 1
    if style == "two-tone":
        pitch = rng.uniform(400, 800) * np.where(cycle < 0.5, 1, rng.uniform(1.2, 1.4))
    else:
        sweep = np.interp(cycle, [0, rng.uniform(0.25, 0.6), 1], [0, 1, 0])
        pitch = rng.uniform(400, 800) * (1 + rng.uniform(0.5, 1.4) * np.sin(sweep * np.pi / 2))
    return tone(rng, pitch, rng.uniform(1, 2.5)) * _gate(time, seconds, 0.03)


def alarm(rng: Generator, seconds: float) -> Floats:
    """Electronic beeps, steady or in groups."""
    time = clock(seconds)
    period = np.exp(rng.uniform(np.log(0.1), np.log(0.8)))
    beeps = _gate(time % period, period * rng.uniform(0.4, 0.75))
    if period < 0.25:
        count = rng.integers(2, 6)
        beeps = beeps * (time // period % (count + rng.integers(0, 5)) < count)
    pitch = np.full_like(time, np.exp(rng.uniform(np.log(800), np.log(4_200))))
    return tone(rng, pitch, rng.uniform(0.5, 2.5)) * beeps


def car_horn(rng: Generator, seconds: float) -> Floats:
    """One to three blasts of one or two reeds."""
    time = clock(seconds)
    blasts = np.zeros_like(time)
    start = 0.0
    for _ in range(rng.integers(1, 4)):
        length = np.exp(rng.uniform(np.log(0.15), np.log(2.0)))
        blasts = blasts + _gate(time - start, length, 0.02)
        start += length + rng.uniform(0.08, 0.5)
    pitch = rng.uniform(290, 480) * (0.96 + 0.04 * blasts)
    reeds = [1.0, rng.uniform(1.17, 1.28)][: rng.integers(1, 3)]
    tones = [tone(rng, pitch * ratio, rng.uniform(0.2, 1.0)) for ratio in reeds]
    horn: Floats = np.sum(tones, 0) * blasts
    return horn


def knock(rng: Generator, seconds: float) -> Floats:
    """A run of raps on a panel with a few damped modes."""
    ring = clock(0.25)
    modes = np.exp(rng.uniform(np.log(90), np.log(2_500), (24, 1)))
    damping = rng.uniform(20, 50) + modes * rng.uniform(0.03, 0.1)
    partials = np.exp(-damping * ring) * np.sin(2 * np.pi * modes * ring)
    partials *= rng.lognormal(0, 0.6, modes.shape) * modes ** -rng.uniform(0.3, 0.9)
    sound = np.zeros_like(clock(seconds))
    gaps = rng.uniform(0.14, 0.3) * rng.uniform(0.93, 1.07, rng.integers(2, 8))
    for start in (np.r_[0, np.cumsum(gaps)] * SAMPLE_RATE).astype(int):
        rest = sound[start : start + len(ring)]
        rest += (rng.lognormal(0, 0.25, len(modes)) @ partials)[: len(rest)] * rng.uniform(0.6, 1)
    return sound


GENERATORS: dict[str, Formula] = {generator.__name__: generator for generator in (siren, alarm, car_horn, knock)}
