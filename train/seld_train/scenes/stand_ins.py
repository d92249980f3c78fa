"""Rough imitations of everyday sounds, from formulas.

A checkpoint comes without the clips that it learned from. These stir much the same features, so its answers to
them can be rehearsed while it learns new classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft

from seld.conventions import SAMPLE_RATE, Floats
from seld.demo.sounds import GENERATORS, Formula, clock, tone
from seld_train.scenes.rooms import log_uniform
from seld_train.scenes.variations import excerpt

Range = tuple[float, float]
_DISTORTED = 3  # as common as this many imitations
_FORMANTS_HZ = np.array([(280, 850), (850, 2_300), (2_200, 3_100), (3_200, 4_300)])


def _resonated(sound: Floats, centres: Floats, widths: Floats) -> Floats:
    size = fft.next_fast_len(len(sound), real=True)
    hz = fft.rfftfreq(size, 1 / SAMPLE_RATE)
    gains = (1 / np.hypot(1, (hz - centres[:, None]) / widths[:, None]) ** 2).sum(0) + 0.01
    shaped: Floats = fft.irfft(fft.rfft(sound, size) * gains, size)[: len(sound)]
    shaped /= shaped.std()
    return shaped


def _add(sound: Floats, piece: Floats, at: float) -> None:
    rest = sound[int(at * SAMPLE_RATE) :][: len(piece)]
    rest += piece[: len(rest)]


@dataclass(frozen=True)
class _Voice:
    """Syllables of tone and breath through formants. Each range is drawn from on a logarithmic scale."""

    pitch: Range
    syllable: Range  # seconds
    period: Range  # in syllables
    breath: Range  # noise against tone
    decay: float = 0.0  # over a syllable
    formant_scale: Range = (0.9, 1.4)
    hisses: float = 0.0  # the share of syllables that are fricatives

    def __call__(self, rng: Generator, seconds: float) -> Floats:
        sound, at = np.zeros_like(clock(seconds)), 0.0
        pitch, usual, period, breath, scale = (
            log_uniform(rng, *span)
            for span in (self.pitch, self.syllable, self.period, self.breath, self.formant_scale)
        )
        vowel = rng.uniform(*_FORMANTS_HZ.T)
        while at < seconds:
            length = usual * log_uniform(rng, 0.6, 1.6)
            along = clock(length) / length
            noise = rng.standard_normal(len(along))
            if rng.random() < self.hisses:
                along, length = along[::2], length / 2
                piece = 0.3 * _resonated(noise[::2], rng.uniform(2_500, 7_000, 2), rng.uniform(500, 1_500, 2))
            else:
                knots = rng.normal(0, 0.07, 4) + np.array([-1, 1, 1, -1]) * rng.uniform(0, 0.08)
                contour = pitch * np.exp(np.interp(along, np.linspace(0, 1, 4), knots) + 0.04 * breath**0.5 * noise)
                source = tone(rng, contour, rng.uniform(0.3, 1.1)) + breath * noise
                before, vowel = (
                    vowel,
                    rng.uniform(*_FORMANTS_HZ.T) if self.hisses else vowel * rng.uniform(0.95, 1.05, 4),
                )
                widths = rng.uniform(50, 160, 4) * (1 + min(breath, 2))
                start, end = (_resonated(source, formants * scale, widths) for formants in (before, vowel))
                piece = start + (end - start) * np.minimum(1, 2 * along)
            envelope = np.sin(np.pi * along ** (1 / (1 + self.decay))) ** 0.7 * np.exp(-self.decay * along)
            _add(sound, piece * envelope * rng.lognormal(0, 0.35), at)
            at += length * period + (rng.uniform(0.1, 0.5) if rng.random() < 0.1 else 0)
        return sound


@dataclass(frozen=True)
class _Impacts:
    """Bursts of noise through a body's resonances, each with tones that ring on."""

    interval: Range  # seconds
    resonance: Range  # Hz
    burst: Range  # seconds
    ring: Range = (0.002, 0.01)
    fade: float = 0.0  # for each second

    def __call__(self, rng: Generator, seconds: float) -> Floats:
        sound, at = np.zeros_like(clock(seconds)), 0.0
        interval, centre, burst, ring = (
            log_uniform(rng, *span) for span in (self.interval, self.resonance, self.burst, self.ring)
        )
        time = clock(min(0.4, 6 * max(burst, ring)))
        hits = []
        for centres in np.minimum(centre * rng.lognormal(0, 0.45, (8, 3)), 7_500):
            noise = _resonated(rng.standard_normal(len(time)), centres, centres * rng.uniform(0.1, 0.6))
            tones = np.sin(2 * np.pi * centres[:, None] * time).sum(0) * np.exp(-time / ring)
            hits.append(noise * np.exp(-time / burst) + 0.5 * tones)
        while at < seconds:
            _add(sound, hits[rng.integers(len(hits))] * rng.lognormal(-self.fade * at, 0.4), at)
            at += interval * (rng.exponential() if interval < 0.15 else rng.uniform(0.9, 1.1))
        return sound


def _distorted(clips: Sequence[Path], rng: Generator, seconds: float) -> Floats:
    """One of the clips, about an octave away and often backward."""
    speed = log_uniform(rng, 1.7, 2.6) ** rng.choice([-1, 1])
    sound = excerpt(rng, clips[int(rng.integers(len(clips)))], seconds * speed, 1)
    played: Floats = soxr.resample(sound[:: rng.choice([-1, 1])].copy(), SAMPLE_RATE * speed, SAMPLE_RATE, "LQ")
    return played


def stand_ins(clips: Sequence[Path]) -> list[Formula]:
    """Among them are `clips`, distorted: or else sounding real would be enough to pass for a new class."""
    return [*_IMITATIONS.values(), *[partial(_distorted, clips)] * (_DISTORTED if clips else 0)]


_TALK = _Voice((85, 250), (0.13, 0.25), (0.8, 0.95), (0.02, 0.2), formant_scale=(0.9, 1.15), hisses=0.25)
_IMITATIONS: dict[str, Formula] = {
    **GENERATORS,
    "talk": _TALK,
    "more talk": _TALK,
    "cry": _Voice((330, 600), (0.4, 1.3), (1.1, 1.5), (0.03, 0.4), formant_scale=(1.2, 1.8)),
    "laugh": _Voice((150, 480), (0.1, 0.17), (1.2, 1.8), (0.1, 1.0), decay=0.7),
    "bark": _Voice((250, 800), (0.12, 0.28), (1.6, 4.0), (0.1, 0.8), decay=1.0, formant_scale=(0.8, 1.3)),
    "cough": _Voice((140, 350), (0.2, 0.4), (1.1, 2.5), (1.0, 5.0), decay=2.5),
    "call": _Voice((70, 3_000), (0.05, 2.0), (1.0, 3.0), (0.02, 8.0), formant_scale=(0.4, 2.0)),
    "steps": _Impacts((0.3, 0.8), (100, 2_500), (0.008, 0.06)),
    "applause": _Impacts((0.006, 0.25), (900, 2_200), (0.003, 0.01), (0.001, 0.003)),
    "shatter": _Impacts((0.01, 0.06), (3_000, 6_000), (0.004, 0.03), (0.02, 0.1), fade=4.0),
    "rustle": _Impacts((0.01, 1.0), (100, 6_000), (0.002, 0.1), (0.002, 0.2)),
}
