"""Simulated rooms: mirror images for the early sound, and shaped noise for the late."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import fft

from seld.conventions import CHANNELS, DIFFUSE_GAINS, SAMPLE_RATE, SPEED_OF_SOUND, Floats, normalized, plane_wave_gains

RESPONSE_SAMPLES = 32_768
_EARLY_SAMPLES = 4_096
_LEAD_SAMPLES = 32  # room for the ringing that precedes a filtered impulse
_BAND_HZ = np.array([125.0, 500.0, 2_000.0, 8_000.0])
_MIRRORS = np.array([index for index in np.ndindex(9, 9, 9) if np.abs(np.subtract(index, 4)).sum() <= 4]) - 4
_ORDER = np.abs(_MIRRORS).sum(1)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@cache
def _band_shapes(samples: int) -> Floats:
    """(band, bin) crossfades that sum to one."""
    octave = np.log2(fft.rfftfreq(samples, 1 / SAMPLE_RATE) + 1)
    return np.array([np.interp(octave, np.log2(_BAND_HZ), peak) for peak in np.eye(len(_BAND_HZ))], np.float32)


@cache
def _band_noise() -> Floats:
    """(band, sample) parts of one white noise, long enough to cut independent tails from."""
    samples = 16 * RESPONSE_SAMPLES
    white = np.random.default_rng(0).standard_normal(samples, dtype=np.float32)
    bands: Floats = fft.irfft(fft.rfft(white) * _band_shapes(samples))
    return bands


@dataclass(frozen=True)
class Room:
    """A shoebox, from a small office to a large hall, with a microphone in it."""

    size: Floats
    microphone: Floats
    decay_seconds: Floats  # to -60 dB, by band

    @classmethod
    def draw(cls, rng: Generator) -> "Room":
        length = log_uniform(rng, 3.5, 30)
        size = np.array([length, length * rng.uniform(0.55, 1), 2.3 + length * rng.uniform(0.02, 0.45)])
        microphone = np.r_[size[:2] * rng.uniform(0.12, 0.88, 2), rng.uniform(0.7, 1.9)]
        middle = 0.12 * size.prod() ** (1 / 3) * log_uniform(rng, 0.35, 2.0)
        shape = [rng.uniform(0.8, 1.5), 1.0, rng.uniform(0.7, 1.05), rng.uniform(0.35, 0.75)]
        return cls(size, microphone, middle * np.array(shape))

    def place(self, rng: Generator) -> tuple[Floats, Floats]:
        """The response to a source somewhere in the room, and that source's direction."""
        position = self._draw_position(rng)
        length = int(self.decay_seconds.max() * SAMPLE_RATE) + _EARLY_SAMPLES
        return self.response(rng, position)[:, :length], normalized(position - self.microphone)

    def _draw_position(self, rng: Generator) -> Floats:
        """Somewhere inside, mostly near the height of the microphone."""
        while True:
            direction = normalized(rng.standard_normal(3) * [1, 1, rng.choice([0.15, 0.4, 1.0])])
            position: Floats = self.microphone + direction * log_uniform(rng, 0.8, max(3, 0.6 * self.size[0]))
            if (position > 0.1).all() and (position < self.size - 0.1).all():
                return position

    def response(self, rng: Generator, source: Floats) -> Floats:
        """The (channel, sample) response, with the direct sound at unit gain and almost no delay."""
        volume, surface = self.size.prod(), 2 * (self.size * np.roll(self.size, 1)).sum()
        reflectance = np.exp(-0.0805 * volume / surface / self.decay_seconds)  # Eyring, as pressure
        images = _MIRRORS * self.size + np.where(_MIRRORS % 2, self.size - source, source) - self.microphone
        paths = np.linalg.norm(images, axis=1)
        distance = paths.min()
        # Real sources beam toward the listener more as frequency rises, and walls are not alike.
        off_axis = np.minimum(1.1, 10 ** (-rng.uniform(-1, 7) * np.array([0.2, 0.6, 1.0, 1.4]) / 20))
        walls = off_axis[:, None] * (reflectance[:, None] * 0.9) ** _ORDER * rng.uniform(0.5, 1.25, len(paths))
        gains = np.where(_ORDER, walls, 1) * distance / paths
        arrivals = normalized(normalized(images) + 0.12 * rng.standard_normal(images.shape) * (_ORDER > 0)[:, None])
        delays = ((paths - distance) / SPEED_OF_SOUND * SAMPLE_RATE).astype(int) + _LEAD_SAMPLES
        heard = delays < _EARLY_SAMPLES - _LEAD_SAMPLES
        impulses = np.zeros((_EARLY_SAMPLES, len(_BAND_HZ), CHANNELS), np.float32)
        np.add.at(impulses, delays[heard], (gains.T[:, :, None] * plane_wave_gains(arrivals)[:, None])[heard])
        early = fft.irfft((fft.rfft(impulses.T) * _band_shapes(_EARLY_SAMPLES)).sum(1))

        time = np.arange(RESPONSE_SAMPLES, dtype=np.float32) / SAMPLE_RATE
        # Energy reaches a point in a diffuse field at 4 pi c / V times the direct sound's at 1 m.
        density = 4 * np.pi * SPEED_OF_SOUND / volume / SAMPLE_RATE * distance**2
        rates = (6.91 / self.decay_seconds).astype(np.float32)[:, None]
        envelope = np.exp(-np.minimum(rates * (time + np.float32(distance / SPEED_OF_SOUND)), 20))
        envelope *= (off_axis * density**0.5).astype(np.float32)[:, None]
        build_up = np.float32(0.004 * volume ** (1 / 3) * rng.uniform(0.7, 2))
        envelope *= np.minimum(1, time / build_up) * np.minimum(1, (time[-1] - time) * 5)
        noise = _band_noise()
        starts = rng.choice(noise.shape[1] // RESPONSE_SAMPLES - 1, CHANNELS, replace=False) + rng.random()
        cuts = (noise[:, start : start + RESPONSE_SAMPLES] for start in (starts * RESPONSE_SAMPLES).astype(int))
        response: Floats = np.stack([(cut * envelope).sum(0) for cut in cuts])
        response *= DIFFUSE_GAINS[:, None] * np.array([1, *rng.uniform(0.85, 1.2, 3)], np.float32)[:, None]
        response[:, :_EARLY_SAMPLES] += early
        return response
