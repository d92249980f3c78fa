"""The demo: a siren circling the microphone, an alarm and knocks, in a little reverberation and noise."""

from dataclasses import dataclass

import numpy as np

from seld.conventions import (
    CHANNELS,
    DIFFUSE_GAINS,
    FRAME_SAMPLES,
    FRAMES_PER_SECOND,
    SAMPLE_RATE,
    Floats,
    plane_wave_gains,
    to_vectors,
)
from seld.demo.sounds import GENERATORS
from seld.scoring.activity import active_frames

SECONDS = 12
_DECAY_SECONDS = 0.3


@dataclass(frozen=True)
class Truth:
    label: str
    start: float
    end: float
    azimuth: float  # at the start
    elevation: float
    degrees_per_second: float = 0.0

    def azimuth_at(self, time: Floats) -> Floats:
        return (self.azimuth + self.degrees_per_second * (time - self.start) + 180) % 360 - 180


_SCRIPT = (
    Truth("siren", 0.5, 6.5, -90, 0, degrees_per_second=30),
    Truth("alarm", 5.0, 8.5, -120, 30),
    Truth("knock", 9.5, 11.5, 60, -10),
)


def render_demo(seed: int = 1) -> tuple[Floats, list[Truth]]:
    """(sample, channel) audio at 24 kHz, and what is in it."""
    rng = np.random.default_rng(seed)
    samples = SECONDS * SAMPLE_RATE
    direct = np.zeros((samples, CHANNELS))
    truths = []
    for cue in _SCRIPT:
        dry = GENERATORS[cue.label](rng, cue.end - cue.start)
        heard = np.flatnonzero(active_frames(dry))
        dry *= 0.03 / dry[: (heard[-1] + 1) * FRAME_SAMPLES].std()
        span = round(cue.start * SAMPLE_RATE) + np.arange(len(dry))
        direct[span] += dry[:, None] * plane_wave_gains(to_vectors(cue.azimuth_at(span / SAMPLE_RATE), cue.elevation))
        end = cue.start + float(heard[-1] + 1) / FRAMES_PER_SECOND
        truths.append(Truth(cue.label, cue.start, end, cue.azimuth, cue.elevation, cue.degrees_per_second))
    time = np.arange(round(_DECAY_SECONDS * SAMPLE_RATE))[:, None] / SAMPLE_RATE
    tail = rng.standard_normal((len(time), CHANNELS)) * 1e-3 ** (time / _DECAY_SECONDS) * (time > 0.01)
    tail *= 0.3 * DIFFUSE_GAINS / np.linalg.norm(tail, axis=0)
    echoes = np.fft.irfft(np.fft.rfft(direct[:, :1], axis=0) * np.fft.rfft(tail, samples, axis=0), axis=0)
    noise = 1e-3 * DIFFUSE_GAINS * rng.standard_normal(direct.shape)
    return (direct + echoes + noise).astype(np.float32), truths
