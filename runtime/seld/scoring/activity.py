"""Which frames of a dry sound count as active."""

import numpy as np
from numpy.typing import NDArray

from seld.conventions import FRAME_SAMPLES, Floats

RANGE_DB = 30
LONGEST_GAP_FRAMES = 3


def frame_energies(sound: Floats) -> Floats:
    energies: Floats = np.add.reduceat(np.square(sound), np.arange(0, len(sound), FRAME_SAMPLES))
    return energies


def active_frames(dry: Floats) -> NDArray[np.bool_]:
    """Frames within 30 dB of the loudest one, with gaps of up to 0.3 s closed."""
    energy = frame_energies(dry)
    active: NDArray[np.bool_] = energy > energy.max() * 10 ** (-RANGE_DB / 10)
    loud = np.flatnonzero(active)
    for before, after in zip(loud, loud[1:], strict=False):
        if after - before <= LONGEST_GAP_FRAMES + 1:
            active[before:after] = True
    return active
