"""Hearing an Ambisonic room through a real array's capsules."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import fft

from seld.arrays.acoustics import TAPS, Spectra, adjoint, encoding, even_directions, steering, to_taps
from seld.arrays.catalogue import Array
from seld.conventions import Floats, plane_wave_gains

_DIRECT_SAMPLES = 56  # of a response: its lead and its first millisecond
_SHIFTS = np.arange(24, 24 * 65, 24)  # samples: a delayed copy of a diffuse signal passes for another
_BLOCK = 2_048


@cache
def _field_model(array: Array) -> Spectra:
    """(frequency, capsule, input): from AmbiX and then from independent signals, for all but the direct sound.

    First order describes a field only near the centre. The independent signals add what is missing from a
    diffuse field's coherence between the capsules.
    """
    directions = even_directions()
    heard, patterns = steering(array, directions), plane_wave_gains(directions)
    first_order = heard @ np.linalg.pinv(patterns).T
    rest = heard - first_order @ patterns.T
    powers, modes = np.linalg.eigh(rest @ adjoint(rest) / len(directions))
    return np.concatenate([first_order, modes * np.sqrt(powers.clip(0))[:, None] @ adjoint(modes)], 2)


def _filtered(signals: Floats, taps: Floats) -> Floats:
    """Circular convolution of (input, sample) with (tap, output, input), less the filters' delay."""
    blocks = np.pad(signals, ((0, 0), (TAPS // 2, TAPS // 2 + _BLOCK)), "wrap")
    windows = np.lib.stride_tricks.sliding_window_view(blocks, _BLOCK, 1)[:, :: _BLOCK - TAPS]
    spectra = fft.rfft(taps, _BLOCK, 0) @ np.ascontiguousarray(fft.rfft(windows).transpose(2, 0, 1))
    filtered: Floats = fft.irfft(spectra.transpose(1, 2, 0))[..., TAPS:].reshape(taps.shape[1], -1)
    return filtered[:, : signals.shape[1]]


class Receiver:
    """An array with mismatched capsules. It gives their signals or, if `encoded`, the runtime's AmbiX from them."""

    def __init__(self, rng: Generator, array: Array, encoded: bool) -> None:
        self.array, self.encoded, self._rng = array, encoded, rng
        gains = 10 ** (rng.normal(0, 0.3, len(array.positions)) / 20)
        self._output = encoding(array) * gains if encoded else np.diag(gains)
        self._field_taps = to_taps(self._output @ _field_model(array))

    def hear_field(self, field: Floats) -> Floats:
        """A looping (channel, sample) field with no direct sound."""
        shifts = self._rng.permutation(_SHIFTS[: max(16, len(self.array.positions))])[: len(self.array.positions)]
        signals = np.concatenate([field, [np.roll(field[0], shift) for shift in shifts]])
        return _filtered(signals, self._field_taps)

    def hear_response(self, response: Floats, direction: Floats) -> Floats:
        later = np.pad(response, ((0, 0), (TAPS // 2, _SHIFTS[-1] + TAPS)))
        direct = np.pad(later[:1, : TAPS // 2 + _DIRECT_SAMPLES], ((0, 0), (0, TAPS)))
        later[:, : TAPS // 2 + _DIRECT_SAMPLES] = 0
        heard = self.hear_field(later)
        heard[:, : direct.shape[1]] += _filtered(direct, to_taps(self._output @ steering(self.array, direction[None])))
        return heard
