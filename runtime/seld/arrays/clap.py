"""Confirming a set-up by a clap from the front."""

import numpy as np

from seld.conventions import AXIS_CHANNELS, SAMPLE_RATE, Floats, angle_between, normalized, to_angles, to_vectors
from seld.errors import AudioError

_BAND_HZ = (400, 2_500)  # above a small array's noise, below its aliasing
_DIRECT = slice(-24, 48)  # samples around the onset: before the first reflections
_LEAST_PEAK_RATIO = 20
_MOST_DEGREES = 25


def judge_clap(ambix: Floats, flat: bool) -> tuple[bool, str]:
    """Whether the loudest sound in (sample, channel) audio came from the front, and a sentence that says so."""
    hz = np.fft.rfftfreq(len(ambix), 1 / SAMPLE_RATE)
    band = np.fft.irfft(np.fft.rfft(ambix, axis=0) * ((hz > _BAND_HZ[0]) & (hz < _BAND_HZ[1]))[:, None], axis=0)
    level = np.abs(band[:, 0])
    if not level.max() > _LEAST_PEAK_RATIO * np.median(level):
        raise AudioError("no clap was heard; clap once, a metre in front of the microphone")
    onset = max(-_DIRECT.start, int(np.argmax(level > level.max() / 2)))
    direct = band[onset + _DIRECT.start : onset + _DIRECT.stop]
    direction = normalized(direct[:, AXIS_CHANNELS].T @ direct[:, 0])
    azimuth, elevation = (round(float(angle)) for angle in to_angles(direction))
    heard = f"the clap came from azimuth {azimuth}" + ("" if flat else f", elevation {elevation}")
    if angle_between(direction, to_vectors(0, 0)) <= _MOST_DEGREES:
        return True, f"{heard}: the front is right"
    if abs(elevation) > _MOST_DEGREES:
        return False, f"{heard}: the microphone is tilted, or --array is wrong"
    return False, f"{heard}: add {-azimuth} to --yaw" + (
        ", or try --array fuma" if not flat and abs(azimuth - 90) < 20 else ""
    )
