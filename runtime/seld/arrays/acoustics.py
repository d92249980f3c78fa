"""What an array's capsules hear of a plane wave, and the filters that recover AmbiX from them."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seld.arrays.catalogue import Array
from seld.conventions import SAMPLE_RATE, SPEED_OF_SOUND, Floats, normalized, plane_wave_gains, to_vectors

Spectra: TypeAlias = NDArray[np.complexfloating[Any, Any]]

TAPS = 256  # the filters delay by half of this
FILTER_HZ = np.fft.rfftfreq(TAPS, 1 / SAMPLE_RATE)
_DIRECTIONS = 400
_CAPSULE_NOISE = 2e-3  # in power: limits the dipoles' bass boost to what mismatched capsules can bear
_MOST_OMNI_BOOST = 6.0
_FADE_COSINES = (0.6, 0.95)  # a band's mean cosine to the true direction: no dipoles, and all of them
_FLAT_ELEVATION = 30  # a flat array's filters are fitted within this of the horizon


def even_directions(highest: float = 90) -> Floats:
    """A Fibonacci lattice, up to an elevation."""
    index = np.arange(_DIRECTIONS)
    heights = (2 * (index + 0.5) / _DIRECTIONS - 1) * np.sin(np.radians(highest))
    return to_vectors(index * 180 * (3 - 5**0.5), np.degrees(np.arcsin(heights)))


def _on_rigid_sphere(size: Floats, cosines: Floats) -> Spectra:
    """The pressure on a sphere of each wavenumber times radius, as a series of Legendre polynomials."""
    size = np.maximum(size, 1e-3)
    lower, hankel = np.exp(-1j * size) / size, 1j * np.exp(-1j * size) / size  # second kind, orders -1 and 0
    weights = []
    for order in range(min(int(size.max()) + 8, 48)):
        slope = lower - (order + 1) / size * hankel
        weights.append((2 * order + 1) * 1j ** (order - 1) / (size**2 * slope))
        lower, hankel = hankel, (2 * order + 1) / size * hankel - lower
    pressure: Spectra = np.tensordot(weights, np.polynomial.legendre.legvander(cosines, len(weights) - 1), (0, 2))
    return pressure


def steering(array: Array, directions: Floats) -> Spectra:
    """(frequency in `FILTER_HZ`, capsule, direction) responses to waves that come from `directions`."""
    positions = np.array(array.positions) / 1000
    wavenumbers, cosines = 2 * np.pi * FILTER_HZ / SPEED_OF_SOUND, normalized(positions) @ directions.T
    if array.kind == "sphere":
        return _on_rigid_sphere(wavenumbers * np.linalg.norm(positions, axis=1).mean(), cosines)
    leads: Spectra = np.exp(1j * wavenumbers[:, None, None] * (positions @ directions.T))
    return leads * (1 + cosines) / 2 if array.kind == "cardioid" else leads


def adjoint(matrices: Spectra) -> Spectra:
    return matrices.conj().swapaxes(1, 2)


@lru_cache(16)
def encoding(array: Array) -> Spectra:
    """(frequency, AmbiX channel, capsule): the least-squares fit to ideal patterns.

    Where the array aliases, the dipoles are faded out, so that those bands carry no wrong direction. W is
    raised back to a flat diffuse response, since the classes are told by its spectrum.
    """
    directions = even_directions(_FLAT_ELEVATION if array.flat else 90)
    heard, wanted = steering(array, directions), plane_wave_gains(directions * [1, 1, not array.flat]).T
    covariance = heard @ adjoint(heard) / _DIRECTIONS + _CAPSULE_NOISE * np.eye(len(array.positions))
    filters: Spectra = wanted @ adjoint(heard) / _DIRECTIONS @ np.linalg.inv(covariance)
    omni_level = np.sqrt(np.square(np.abs(filters[:, :1] @ heard)).mean(2, keepdims=True))
    filters[:, :1] /= np.maximum(omni_level, 1 / _MOST_OMNI_BOOST)
    fitted = filters @ heard
    pointing = normalized((fitted[:, 1:] * fitted[:, :1].conj()).real.swapaxes(1, 2))
    agreement = (pointing * normalized(wanted[1:].T)).sum(2).mean(1)
    filters[:, 1:] *= np.interp(agreement, _FADE_COSINES, (0, 1))[:, None, None]
    return filters


def to_taps(spectra: Spectra) -> Floats:
    """Causal filters, along the first axis, for responses at `FILTER_HZ`."""
    centred = np.roll(np.fft.irfft(spectra, axis=0), TAPS // 2, axis=0)
    taps: Floats = (centred.T * np.hanning(TAPS + 1)[:-1]).T.astype(np.float32)
    return taps
