"""Reading a stretch from the middle of a recording."""

from pathlib import Path

import numpy as np
import soxr

from seld.audio.files import AudioFile
from seld.conventions import FRAME_SAMPLES, FRAMES_PER_SECOND, SAMPLE_RATE, Floats


def read_cut(path: Path, first: int, frames: int) -> Floats:
    """Frames of a recording at 24 kHz, with silence past its end."""
    with AudioFile(path, ambisonic=True) as file:
        file.seek(first * file.sample_rate // FRAMES_PER_SECOND)
        audio = next(file.blocks(frames * file.sample_rate // FRAMES_PER_SECOND))
        if file.sample_rate != SAMPLE_RATE:
            audio = soxr.resample(audio, file.sample_rate, SAMPLE_RATE)[: frames * FRAME_SAMPLES]
    return np.pad(audio, ((0, frames * FRAME_SAMPLES - len(audio)), (0, 0)))


def frame_count(path: Path) -> int:
    with AudioFile(path, ambisonic=True) as file:
        return -(-file.samples * FRAMES_PER_SECOND // file.sample_rate)
