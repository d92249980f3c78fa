"""An array's channels to upright AmbiX, a frame at a time."""

import numpy as np

from seld.arrays.acoustics import TAPS, encoding, to_taps
from seld.arrays.catalogue import Array
from seld.conventions import CHANNELS, FRAME_SAMPLES, Floats, channel_matrix, turn

_FFT = 2_700  # a quick size that holds a frame and a filter
TO_AMBIX = {
    "n3d": np.diag([1, *[3**-0.5] * 3]),
    "fuma": np.diag([2**0.5, 1, 1, 1])[[0, 2, 3, 1]],  # from W, X, Y, Z
}


class Encoder:
    """Whole frames are filtered one by one, so the result does not depend on how they are grouped."""

    def __init__(self, array: Array) -> None:
        rolled = np.diag([1, -1, -1]) if array.upside_down else np.eye(3)
        matrix = channel_matrix(turn(np.radians(array.yaw), 0, 1) @ rolled) @ TO_AMBIX.get(array.kind, np.eye(CHANNELS))
        self._matrix = None if np.array_equal(matrix, np.eye(CHANNELS)) else matrix.T.astype(np.float32)
        self._filters = None
        if array.positions:
            spectra = np.fft.rfft(matrix @ to_taps(encoding(array)), _FFT, axis=0)
            self._filters = np.ascontiguousarray(spectra.transpose(1, 2, 0), np.complex64)
        self._tail = np.zeros((1, CHANNELS, TAPS), np.float32)

    def encode(self, frames: Floats) -> Floats:
        """(frame, sample, capsule) to (frame, sample, channel)."""
        if self._filters is None:
            return frames if self._matrix is None else frames @ self._matrix
        spectra = np.fft.rfft(np.ascontiguousarray(frames.transpose(0, 2, 1)), _FFT)
        filtered = np.fft.irfft((spectra[:, None] * self._filters).sum(2), _FFT).astype(np.float32, copy=False)
        tails = np.concatenate([self._tail, filtered[..., FRAME_SAMPLES : FRAME_SAMPLES + TAPS]])
        filtered[..., :TAPS] += tails[:-1]
        self._tail = tails[-1:]
        return np.ascontiguousarray(filtered[..., :FRAME_SAMPLES].transpose(0, 2, 1))
