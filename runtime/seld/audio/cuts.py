"""Short stretches of audio as AmbiX at 24 kHz, in one go."""

from pathlib import Path

import numpy as np
import soxr

from seld.arrays.catalogue import Array
from seld.arrays.encoder import Encoder
from seld.arrays.fitting import Setup
from seld.audio.files import AudioFile
from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND, SAMPLE_RATE, Floats


def to_ambix(samples: Floats, sample_rate: int, array: Array, frames: int) -> Floats:
    """Exactly `frames` frames, with silence past the samples' end."""
    audio = np.ascontiguousarray(samples[:, list(array.used)]) if array.selects else samples
    if sample_rate != SAMPLE_RATE:
        audio = soxr.resample(audio, sample_rate, SAMPLE_RATE)
    audio = np.pad(audio[: frames * FRAME_SAMPLES], ((0, max(0, frames * FRAME_SAMPLES - len(audio))), (0, 0)))
    return Encoder(array).encode(audio.reshape(frames, FRAME_SAMPLES, -1)).reshape(-1, CHANNELS)


def read_cut(path: Path, first: int, frames: int, setup: Setup = Setup()) -> Floats:
    with AudioFile(path) as file:
        array = setup.fit_file(file)
        file.seek(first * file.sample_rate // FRAMES_PER_SECOND)
        return to_ambix(
            next(file.blocks(frames * file.sample_rate // FRAMES_PER_SECOND)), file.sample_rate, array, frames
        )


def frame_count(path: Path, setup: Setup = Setup()) -> int:
    with AudioFile(path) as file:
        setup.fit_file(file)
        return -(-file.samples * FRAMES_PER_SECOND // file.sample_rate)
